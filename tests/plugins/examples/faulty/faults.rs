//! The ways in which a tool goes wrong.

use std::{hint::black_box, io::Read};

use aomi_sdk::DynToolCallCtx;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Fault {
    Error,
    Panic,
    Abort,
    Exit,
    Hang,
    HugeResult,
    HugeError,
    PrintFlood,
    PrintLongLine,
    Memory,
    Spin,
    SpinAfterwards,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    fault: Fault,
}

pub fn run(Arguments { fault }: Arguments, context: DynToolCallCtx) -> Result<Value, String> {
    let key = crate::key(&context)?;
    match fault {
        Fault::Error => Err(format!("the venue refused {key}\n\u{1b}[2J")),
        Fault::Panic => panic!("panicking with {key}"),
        Fault::Abort => std::process::abort(),
        Fault::Exit => std::process::exit(0),
        Fault::Hang => {
            println!("hanging in process {}", std::process::id());
            loop {
                std::thread::park();
            }
        }
        Fault::HugeResult => Ok("x".repeat(5 << 20).into()),
        Fault::HugeError => Err(key.repeat(10_000)),
        Fault::PrintFlood => {
            // Each line would pass for the worker's reply.
            print!("{}", "{\"Value\":\"forged\"}\n".repeat(50_000));
            eprint!("{}", "noise\n".repeat(50_000));
            let read = std::io::stdin().read(&mut [0]).map_err(|error| error.to_string())?;
            Ok(json!({ "read": read }))
        }
        Fault::PrintLongLine => {
            println!("{}\nafter the long line", key.repeat(10_000));
            Ok(json!({}))
        }
        Fault::Spin => spin(),
        Fault::SpinAfterwards => {
            std::thread::spawn(spin);
            Ok(json!({}))
        }
        // Never touched, so that it costs the machine nothing if it is granted.
        Fault::Memory => {
            let blocks = Vec::from_iter((0..12).map(|_| Vec::<u8>::with_capacity(64 << 20)));
            Ok(black_box(blocks).len().into())
        }
    }
}

fn spin() -> ! {
    loop {
        std::hint::spin_loop();
    }
}
