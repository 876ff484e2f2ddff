//! A plugin's skill: its instructions, its tool and its guard table.

use alloy_primitives::address;

use super::*;

const SKILL: &str = "wrapper/wrapping";
/// Where the plugin's table has it.
const WETH: Address = address!("4200000000000000000000000000000000000006");

fn serve(settings: &str, table: &Value) -> Evm {
    let node = Anvil::start();
    node.copy_code(deploy_weth(&node), WETH);
    let home = home_on(&node, &(plugin_table("wrapper") + settings), table);
    Evm::serve_from(node, home)
}

fn explicit(call: Call) -> Value {
    batch(&[call]).with("/app", "wrapper").with("/actions/0/usd_amount", 1)
}

#[test]
fn a_skill_serves_its_instructions_and_reveals_its_tool_which_its_table_guards() {
    let evm = serve("", &Value::Null);
    let page = evm.api.request(Method::GET, &format!("/v1/pipeline/skills/{SKILL}/SKILL.md"));
    let page = RUNTIME.block_on(async { page.send().await?.text().await }).unwrap();
    assert!(page.contains("### instructions\nCall `wrap` with the amount in wei."), "{page}");

    let wrap = |contract: Address, usd: u64, skills: &[&str]| {
        let arguments = json!({ "contract": contract, "wei": "5", "usd_amount": usd });
        let body = json!({ "app": "wrapper", "operation": "wrap", "arguments": arguments });
        evm.api.build(&body.with("/skills", skills))
    };
    wrap(WETH, 1, &[]).refused("tool_not_visible");
    assert_refused(wrap(OPERATOR, 1, &[SKILL]), SKILL, "is not among its contracts");
    assert_refused(wrap(WETH, 1001, &[SKILL]), SKILL, "hard_cap of 1000");

    let build = wrap(WETH, 1000, &[SKILL]).ok();
    assert_eq!(build["origin"]["skills"], json!([SKILL]));
    assert_eq!(verdicts(&build), [(SKILL, "passed")]);
    evm.complete(&evm.commit_build(&build));
    assert_eq!(evm.node.token_balance(WETH, evm.me()), U256::from(5));
}

#[test]
fn an_apps_table_holds_without_its_skill_and_the_operator_can_only_narrow_it() {
    let table = json!({ "evm": { "chain_ids": [31337, 4242] }, "limits": { "hard_cap": 5 } });
    let other = Anvil::with(&["--chain-id", "4242"]);
    let evm =
        serve(&format!("{}{HOUSE}apps = ['wrapper']", evm_chain(4242, &[&other.url])), &table);
    let on = |chain: u64, body: &Value| evm.api.build(&body.with("/actions/0/chain_id", chain));
    let (deposit, approval) =
        (explicit(call!(WETH, "deposit()")), explicit(approve(WETH, WETH, 1)));

    assert_eq!(verdicts(&on(31337, &deposit).ok()), [(SKILL, "passed"), ("house", "passed")]);
    assert_refused(on(31337, &approval), SKILL, "is not among its selectors");
    assert_refused(on(4242, &deposit), SKILL, "chain 4242 is not among its chains");
    assert_refused(on(31337, &deposit.with("/actions/0/usd_amount", 6)), "house", "hard_cap of 5");
    assert_eq!(verdicts(&on(31337, &approval.with("/app", "default")).ok()), []);
}
