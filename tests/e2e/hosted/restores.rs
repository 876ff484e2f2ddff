//! A store that has forgotten what it signed.

use super::{
    nodes::{EvmNode, Node},
    scene::{Hosted, statuses},
};
use crate::harness::*;

#[test]
fn a_payment_that_was_sent_after_the_backup_is_not_sent_again() {
    let mut hosted = Hosted::<EvmNode>::granted(100);
    let payment = hosted.node.payment(EvmNode::UNIT);
    let leg = &payment["actions"][0];
    // The second leg waits unsigned for as long as the first cannot be sent.
    let build = hosted.build(&payment.with("/actions", [leg, leg]));
    let sendings = hosted.sendings_are(Fate::RequestLost);
    let action = hosted.agent.commit_one(&build);
    sendings.wait_for(1);
    let home = &hosted.server.home;
    std::fs::write(home.path().join("lockgate.toml"), "data_dir = 'data'").unwrap();
    home.json("store backup backup.db");
    hosted.proxy.recover();
    hosted.complete(&action);

    std::fs::write(home.path().join("restored.toml"), "data_dir = 'restored'").unwrap();
    let restored = home.json("store restore backup.db --config restored.toml");
    assert_eq!(restored["revokedGrants"].items().len(), 1);
    for name in ["lockgate.db", "lockgate.db-wal", "lockgate.db-shm"] {
        std::fs::remove_file(home.data_dir().join(name)).unwrap();
        drop(std::fs::rename(home.path().join("restored").join(name), home.data_dir().join(name)));
    }
    hosted.agent.token =
        home.json("token create --account dev --scope agent:read")["token"].text().into();
    hosted.restart();

    let ended = hosted.ended(&action);
    assert_eq!(statuses(&ended), ["succeeded", "not_sent"]);
    assert!(ended["outcome"]["reason"].text().contains("may have been sent"));
    hosted.assert_paid(2, 2);
}
