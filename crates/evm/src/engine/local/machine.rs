//! revm, set up to run a wallet's transaction or to put one question to the state.

use std::convert::Infallible;

use alloy_primitives::{Address, Bytes, TxKind, U256};
use lockgate_core::Result;
use revm::{
    ExecuteEvm, MainBuilder,
    context::{
        BlockEnv, CfgEnv, ContextTr, Journal, LocalContextTr, TxEnv,
        result::{EVMError, ExecutionResult, HaltReason},
    },
    context_interface::block::BlobExcessGasAndPrice,
    handler::{EvmTr, FrameResult, Handler, ItemOrResult, MainnetEvm, MainnetHandler},
    interpreter::{CallScheme, FrameInput, GasTracker, interpreter_action::FrameInit},
    primitives::hardfork::SpecId,
};

use super::{
    history::{Point, World},
    hooks,
    recorder::Recorder,
};
use crate::{
    bookkeeping::Noted,
    engine::{Block, Execution, Status, Tx},
    head::Head,
    limits::{self, too_costly},
    probe::{ANSWER_BYTES, Answer},
    state::View,
    trace::HeaderReads,
};

pub type Context<'a> =
    revm::Context<BlockEnv, TxEnv, CfgEnv, World<'a>, Journal<World<'a>>, Recorder>;
type Evm<'a> = MainnetEvm<Context<'a>>;
type Refusal = EVMError<Infallible>;

pub struct Machine<'a>(Evm<'a>);

pub struct Answered {
    pub answer: Answer,
    pub gas_used: u64,
    pub read_the_block: bool,
}

impl<'a> Machine<'a> {
    pub fn new(
        view: &'a View<'a>,
        head: &'a Head,
        chain_id: u64,
        spec: SpecId,
        wallet: Address,
    ) -> Self {
        let context: revm::handler::MainnetContext<World> =
            revm::Context::new(World::new(view, head, wallet), spec);
        let mut evm = context.with_chain(Recorder::default()).build_mainnet();
        let rules = &mut evm.ctx.cfg;
        rules.chain_id = chain_id;
        // The wallet picks its nonce, and may be a contract. Gas caps are applied when limits are chosen.
        rules.disable_nonce_check = true;
        rules.disable_eip3607 = true;
        rules.disable_block_gas_limit = true;
        // From Amsterdam on the cap refuses nothing: it says how much of a limit code may use.
        rules.tx_gas_limit_cap = (spec < SpecId::AMSTERDAM).then_some(u64::MAX);
        evm.ctx.block = header(&head.next);
        hooks::install(&mut evm.instruction);
        Self(evm)
    }

    pub fn world(&mut self) -> &mut World<'a> {
        self.0.ctx.db_mut()
    }

    pub fn go_to(&mut self, point: Point) {
        if !std::rc::Rc::ptr_eq(&self.world().point.block, &point.block) {
            self.0.ctx.block = header(&point.block);
        }
        self.world().point = point;
    }

    fn set_call(&mut self, caller: Address, tx: Tx, gas_price: u128) {
        let env = &mut self.0.ctx.tx;
        (env.caller, env.kind, env.chain_id) =
            (caller, TxKind::Call(tx.to), Some(self.0.ctx.cfg.chain_id));
        (env.value, env.data, env.gas_limit, env.gas_price) =
            (tx.value, tx.data, tx.gas, gas_price);
    }

    /// Runs the wallet's transaction, and moves to the moment after it.
    pub fn transact(&mut self, tx: &Tx) -> Result<Execution> {
        let (wallet, gas_price) = (self.world().wallet, self.world().point.block.gas_price());
        self.set_call(wallet, tx.clone(), gas_price);
        self.0.ctx.chain = Recorder::default();
        self.0.ctx.chain.keeps_preimages = true;
        let result = Recording(std::marker::PhantomData).run(&mut self.0);
        let (changes, recorder) = (self.0.finalize(), std::mem::take(&mut self.0.ctx.chain));
        let overflowed = recorder.overflowed;
        let execution = match result {
            Ok(result) => Execution { trace: Some(recorder.finish(&changes)), ..execution(result) },
            Err(invalid) => halted(invalid.to_string(), 0),
        };
        self.world().advance(changes);
        if overflowed {
            return Err(too_costly(format!("a step makes more than {} calls", limits::CALLS)));
        }
        Ok(execution)
    }

    /// A static call from the prober, as its contract would make it on a node.
    pub fn ask(&mut self, to: Address, data: Bytes, gas: u64) -> Answered {
        let prober = self.world().prober;
        self.set_call(prober, Tx { to, value: U256::ZERO, data, gas }, 0);
        self.0.ctx.chain.reads = HeaderReads::default();
        let result = self.static_call(gas).ok().flatten().map(FrameResult::into_interpreter_result);
        self.0.finalize();
        self.0.ctx.local.clear();
        self.0.frame_stack.clear();
        let returned = result.as_ref().filter(|result| result.is_ok() || result.is_revert());
        Answered {
            gas_used: gas - returned.map_or(0, |result| result.gas.remaining()),
            answer: result.filter(|result| result.is_ok()).map(|result| match result.output {
                // A slice would keep all of it alive.
                long if long.len() > ANSWER_BYTES => Bytes::copy_from_slice(&long[..ANSWER_BYTES]),
                output => output,
            }),
            read_the_block: self.0.ctx.chain.reads != HeaderReads::default(),
        }
    }

    fn static_call(&mut self, gas: u64) -> Result<Option<FrameResult>, Refusal> {
        let mut handler = MainnetHandler::<Evm<'a>, Refusal, _>::default();
        handler.load_accounts(&mut self.0)?;
        let first = handler.first_frame_input(&mut self.0, &mut GasTracker::new(gas, gas, 0))?;
        let Some(mut first) = first else { return Ok(None) };
        if let FrameInput::Call(call) = &mut first.frame_input {
            (call.is_static, call.scheme) = (true, CallScheme::StaticCall);
        }
        handler.run_exec_loop(&mut self.0, first).map(Some)
    }
}

/// Ethereum's handler, which also tells the recorder of each frame.
struct Recording<'a>(std::marker::PhantomData<Evm<'a>>);

impl<'a> Handler for Recording<'a> {
    type Evm = Evm<'a>;
    type Error = Refusal;
    type HaltReason = HaltReason;

    fn run_exec_loop(
        &mut self,
        evm: &mut Evm<'a>,
        first: FrameInit,
    ) -> Result<FrameResult, Refusal> {
        let mut next = ItemOrResult::Item(first);
        loop {
            let ended = match next {
                ItemOrResult::Item(frame) => {
                    record_opening(&mut evm.ctx, &frame.frame_input);
                    match evm.frame_init(frame)? {
                        ItemOrResult::Item(_) => None,
                        ItemOrResult::Result(result) => Some(result),
                    }
                }
                ItemOrResult::Result(result) => Some(result),
            };
            if let Some(result) = ended {
                evm.ctx.chain.close(&result);
                // A first call that needs no frame, such as a payment, has none to return from.
                if evm.frame_stack.index().is_none() {
                    return Ok(result);
                }
                if let Some(last) = evm.frame_return_result(result)? {
                    return Ok(last);
                }
            }
            next = evm.frame_run()?;
        }
    }
}

fn record_opening(context: &mut Context, frame: &FrameInput) {
    match frame {
        FrameInput::Call(call) => {
            context.chain.open_call(call, &call.input.as_bytes_local(&context.local));
        }
        FrameInput::Create(create) => {
            context.chain.open((!create.value().is_zero()).then(|| create.caller()));
        }
        FrameInput::Empty => context.chain.open(None),
    }
}

fn header(block: &Block) -> BlockEnv {
    BlockEnv {
        number: U256::from(block.number),
        slot_num: block.slot,
        beneficiary: block.coinbase,
        timestamp: U256::from(block.timestamp),
        gas_limit: block.gas_limit,
        basefee: block.base_fee.unwrap_or(0),
        difficulty: block.difficulty,
        prevrandao: Some(block.prevrandao),
        blob_excess_gas_and_price: Some(BlobExcessGasAndPrice {
            excess_blob_gas: 0,
            blob_gasprice: block.blob_fee.unwrap_or(1),
        }),
    }
}

fn halted(reason: String, gas: u64) -> Execution {
    Execution {
        status: Status::Halt(reason),
        output: Bytes::new(),
        gas_used: gas,
        gas_spent: gas,
        logs: vec![],
        noted: Noted::default(),
        trace: None,
    }
}

fn execution(result: ExecutionResult) -> Execution {
    let (status, output, gas, logs) = match result {
        ExecutionResult::Success { gas, logs, output, .. } => {
            (Status::Success, output.into_data(), gas, logs)
        }
        ExecutionResult::Revert { gas, output, .. } => (Status::Revert, output, gas, vec![]),
        ExecutionResult::Halt { reason, gas, .. } => {
            return halted(reason.to_string(), gas.tx_gas_used());
        }
    };
    let gas_spent = gas.total_gas_spent().max(gas.floor_gas());
    let gas_used = gas.tx_gas_used();
    Execution { status, output, gas_used, gas_spent, logs, noted: Noted::default(), trace: None }
}
