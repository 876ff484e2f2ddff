//! The plugin that `docs/write-a-plugin.md` walks through.

use super::*;

#[test]
fn the_manuals_plugin_is_the_one_that_is_built_and_it_gets_its_hash() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    assert!(read("docs/write-a-plugin.md").contains(&read("examples/plugins/tips.rs")));

    let (scene, payee) = (Scene::with_plugin("evm", "tips", None), fresh_address());
    scene.grant(&scene.terms(1).with("/apps", ["tips"]));
    let build = scene.operate("tips", "tip", json!({ "to": payee, "wei": "1000" }));
    let thanks = scene.continued(&scene.delegate(&build))["thanks"].take();

    assert_eq!(scene.anvil().receipt(thanks.text().parse().unwrap())["to"].address(), payee);
    assert_eq!(scene.anvil().balance(payee), U256::from(1000));
}
