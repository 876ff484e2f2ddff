//! Mints of SPL Token and Token-2022, and their instructions on associated token accounts.

use super::native::{self, SYSTEM};
use super::{
    Instruction, Key, Keypair, SOL, Signer, Surfpool, SvmWallet, authority, funder, instruction,
    readonly, writable,
};

const TOKEN: Key = Key::from_str_const("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
pub const TOKEN_2022: Key = Key::from_str_const("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb");
const ASSOCIATED: Key = Key::from_str_const("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
pub const DECIMALS: u8 = 6;
const SET_METADATA: [u8; 8] = [210, 225, 30, 162, 88, 184, 77, 141];
const MINT_BYTES: usize = 82;
const EXTENSIONS_AT: usize = 166;

#[derive(Clone, Copy)]
pub struct Token {
    pub mint: Key,
    pub program: Key,
}

pub enum Extension {
    FeeInBps(u16),
    PermanentDelegate(Key),
    Hook(Key),
    /// Wallets show its amounts multiplied by this.
    Scaled(f64),
    InterestInBps(i16),
    /// In metadata that the mint itself holds.
    Symbol(&'static str),
}

impl Extension {
    /// The data of the instruction that sets it up, and the room that it takes in the mint.
    fn encoded(&self, mint: Key) -> (Vec<u8>, usize) {
        match self {
            Self::FeeInBps(bps) => {
                ([&[26, 0, 0, 0][..], &bps.to_le_bytes(), &u64::MAX.to_le_bytes()].concat(), 112)
            }
            Self::PermanentDelegate(delegate) => ([&[35], delegate.as_ref()].concat(), 36),
            Self::Hook(program) => ([&[36, 0][..], &[0; 32], program.as_ref()].concat(), 68),
            Self::Scaled(factor) => ([&[43, 0][..], &[0; 32], &factor.to_le_bytes()].concat(), 60),
            Self::InterestInBps(bps) => ([&[33, 0][..], &[0; 32], &bps.to_le_bytes()].concat(), 56),
            Self::Symbol(_) => ([&[39, 0][..], &[0; 32], mint.as_ref()].concat(), 68),
        }
    }
}

impl Token {
    pub const WRAPPED_SOL: Self = Self {
        mint: Key::from_str_const("So11111111111111111111111111111111111111112"),
        program: TOKEN,
    };

    /// A new mint, of which `holder` gets `amount`. With an extension it is of Token-2022.
    pub fn issue(node: &Surfpool, holder: Key, amount: u64, extension: Option<Extension>) -> Self {
        let (issuer, key) = (SvmWallet::funded(node), Keypair::new());
        let (payer, mint) = (issuer.address, key.pubkey());
        let setup = extension.as_ref().map(|extension| extension.encoded(mint));
        let (program, bytes) = match &setup {
            Some((_, room)) => (TOKEN_2022, EXTENSIONS_AT + room),
            None => (TOKEN, MINT_BYTES),
        };
        let token = Self { mint, program };
        let on_mint = |data: &[&[u8]]| instruction(program, &[writable(mint)], data);

        let mut steps = vec![native::create(payer, mint, SOL, bytes, program)];
        steps.extend(setup.map(|(data, _)| on_mint(&[&data])));
        steps.push(on_mint(&[&[20, DECIMALS], payer.as_ref(), &[0]]));
        if let Some(Extension::Symbol(symbol)) = extension {
            let text = [&(symbol.len() as u32).to_le_bytes(), symbol.as_bytes()].concat();
            let accounts = [writable(mint), readonly(payer), readonly(mint), authority(payer)];
            // Its name, its symbol and its URI.
            steps.push(instruction(program, &accounts, &[&SET_METADATA, &text, &text, &text]));
        }
        steps.push(token.open(payer, holder));
        steps.push(token.mint_to(payer, holder, amount));
        issuer.send(node, &steps, &[&key]);
        token
    }

    /// The owner's associated token account.
    pub fn account(&self, owner: Key) -> Key {
        let seeds = [owner.as_ref(), self.program.as_ref(), self.mint.as_ref()];
        Key::find_program_address(&seeds, &ASSOCIATED).0
    }

    pub fn balance(&self, node: &Surfpool, owner: Key) -> u64 {
        let data = node.data(self.account(owner));
        data.get(64..72).map_or(0, |amount| u64::from_le_bytes(amount.try_into().unwrap()))
    }

    /// Creates the owner's account, unless it exists.
    pub fn open(&self, payer: Key, owner: Key) -> Instruction {
        let mut accounts = vec![funder(payer), writable(self.account(owner))];
        accounts.extend([owner, self.mint, SYSTEM, self.program].map(readonly));
        instruction(ASSOCIATED, &accounts, &[&[1]])
    }

    pub fn transfer(&self, from: Key, to: Key, amount: u64) -> Instruction {
        let (source, target) = (writable(self.account(from)), writable(self.account(to)));
        let accounts = [source, readonly(self.mint), target, authority(from)];
        let decimals = if self.mint == Self::WRAPPED_SOL.mint { 9 } else { DECIMALS };
        instruction(self.program, &accounts, &[&[12], &amount.to_le_bytes(), &[decimals]])
    }

    pub fn mint_to(&self, issuer: Key, holder: Key, amount: u64) -> Instruction {
        let accounts = [writable(self.mint), writable(self.account(holder)), authority(issuer)];
        instruction(self.program, &accounts, &[&[7], &amount.to_le_bytes()])
    }

    pub fn burn(&self, owner: Key, amount: u64) -> Instruction {
        let accounts = [writable(self.account(owner)), writable(self.mint), authority(owner)];
        instruction(self.program, &accounts, &[&[8], &amount.to_le_bytes()])
    }

    pub fn approve(&self, owner: Key, delegate: Key, amount: u64) -> Instruction {
        let accounts = [writable(self.account(owner)), readonly(delegate), authority(owner)];
        instruction(self.program, &accounts, &[&[4], &amount.to_le_bytes()])
    }

    /// `SetAuthority`, of the account's owner.
    pub fn hand_over(&self, owner: Key, successor: Key) -> Instruction {
        let accounts = [writable(self.account(owner)), authority(owner)];
        instruction(self.program, &accounts, &[&[6, 2, 1], successor.as_ref()])
    }

    pub fn close(&self, owner: Key, lamports_to: Key) -> Instruction {
        let accounts = [writable(self.account(owner)), writable(lamports_to), authority(owner)];
        instruction(self.program, &accounts, &[&[9]])
    }
}

/// Opens the owner's wrapped-SOL account and fills it.
pub fn wrap(owner: Key, lamports: u64) -> Vec<Instruction> {
    let account = Token::WRAPPED_SOL.account(owner);
    let sync = instruction(TOKEN, &[writable(account)], &[&[17]]);
    vec![Token::WRAPPED_SOL.open(owner, owner), native::transfer(owner, account, lamports), sync]
}
