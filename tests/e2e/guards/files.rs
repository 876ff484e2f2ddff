//! The operator's `[[guard]]` and `[[skill]]` tables.

use super::*;

const PAYROLL: &str = "---\nname: payroll\ndescription: Pays the staff\n---\n\nPay on the 25th.\n";
const SKILL: &str = "[[skill]]\nfile = 'SKILL.md'\nguard = 'staff.toml'\n";

#[test]
fn a_skills_guard_narrows_further_while_the_skill_is_active() {
    let (node, [shop, clerk, stranger]) = (Anvil::start(), [(); 3].map(|()| fresh_address()));
    let rules = json!({ "chain_ids": [31337], "contracts": { "SHOP": shop, "CLERK": clerk } });
    let home =
        home_on(&node, &format!("{HOUSE}apps = ['default']\n{SKILL}"), &json!({ "evm": rules }));
    save(&home, "SKILL.md", PAYROLL);
    let staff = format!("contracts = {{ CLERK = '{clerk}', STRANGER = '{stranger}' }}");
    save(&home, "staff.toml", format!("[evm]\nchain_ids = [31337]\n{staff}"));
    let evm = Evm::serve_from(node, home);
    let pay = |to: Address, skills: &[&str]| {
        evm.api.build(&json!({ "actions": [{ "to": to, "value": 1 }], "skills": skills }))
    };

    assert_eq!(verdicts(&pay(shop, &[]).ok()), [("house", "passed")]);
    let both = [("house", "passed"), ("payroll", "passed")];
    assert_eq!(verdicts(&pay(clerk, &["payroll"]).ok()), both);
    assert_refused(pay(shop, &["payroll"]), "payroll", shop);
    assert_refused(pay(stranger, &["payroll"]), "house", stranger);
    pay(clerk, &["payrol"]).refused("not_found");
}

#[test]
fn a_file_that_is_not_understood_in_full_stops_the_start() {
    let node = Anvil::start();
    let table = json!({ "evm": { "chain_ids": [1], "contracts": { "A": OPERATOR } } });
    let refusal = |settings: &str, file: &str, content: &str| {
        let home = home_on(&node, settings, &table);
        save(&home, "SKILL.md", PAYROLL);
        save(&home, "staff.toml", "limits.hard_cap = 1");
        save(&home, file, content);
        home.run("serve").failed()
    };
    let with = |pointer, value: Value| table.with(pointer, value).to_string();

    for (content, cause) in [
        (with("/evm/spenders", json!(["A"])), "unknown field `spenders`"),
        (with("/evm/approve_spenders", json!(["B"])), "evm.approve_spenders: \"B\" is no name"),
        (with("/evm/chain_ids", json!([])), "evm.chain_ids"),
        (with("/evm/contracts/A", json!("0x12")), "evm.contracts.A"),
        (with("/evm/selectors", json!({ "S": "approve" })), "evm.selectors.S"),
        (with("/svm", json!({ "program_ids": { "P": OPERATOR } })), "svm.program_ids.P"),
        (with("/svm", json!({ "clusters": ["mainet"] })), "svm.clusters"),
        (with("/limits", json!({ "hard_cap": 1, "confirm_cap": 2 })), "limits.confirm_cap"),
        (r#"{"limits":{"hard_cap":1,"hard_cap":9}}"#.into(), "hard_cap: is a duplicate"),
        (format!("[{table}]"), "must be one table"),
        ("{}".into(), "restricts nothing"),
        (" ".repeat((1 << 20) + 1), "is over the limit"),
    ] {
        let complaint = refusal(HOUSE, "house.json", &content);
        assert!(complaint.contains("guard[0]: house.json: "), "{complaint}");
        assert!(complaint.contains(cause), "no `{cause}` in: {complaint}");
    }
    for (settings, file, content, cause) in [
        (&HOUSE.replace("house", "gone")[..], "SKILL.md", PAYROLL, "gone.json: cannot be read"),
        (&format!("{HOUSE}apps = ['defualt']"), "SKILL.md", PAYROLL, "there is no App \"defualt\""),
        (&format!("{HOUSE}apps = []"), "SKILL.md", PAYROLL, "guard[0].apps: is empty"),
        ("[[guard]]\nfiles = []", "SKILL.md", PAYROLL, "guard[0].files: is empty"),
        (&SKILL.repeat(2), "SKILL.md", PAYROLL, "skill[0] already has the name payroll"),
        (SKILL, "staff.toml", "\n[evm", "staff.toml: is not valid TOML: line 2"),
        (SKILL, "SKILL.md", "Pay on the 25th.", "SKILL.md: must have name and description"),
        (SKILL, "SKILL.md", &PAYROLL.replace("payroll", "app/pay"), "name: must be"),
        (SKILL, "SKILL.md", &PAYROLL.replace("name:", "guard: a.json\nname:"), "guard: belongs"),
    ] {
        let complaint = refusal(settings, file, content);
        assert!(complaint.contains(cause), "no `{cause}` in: {complaint}");
    }
}
