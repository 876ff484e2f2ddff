//! Hosted sending, with the follower's work done by hand.

use super::*;

impl Process {
    /// Its wallet is `auto`, under a grant of 1,000 a minute that lasts two days.
    pub(super) async fn granted(self, terms: Value) -> Self {
        let (pipeline, wallet) = (&self.pipeline, WALLET.parse().unwrap());
        let budget =
            json!({ "chain": 1, "asset": "native", "perWindow": "1000", "windowSeconds": 60 });
        let mut all =
            json!({ "expiresAt": pipeline.now() + 2 * DAY, "chains": [1, 2], "budgets": [budget] });
        all.as_object_mut().unwrap().extend(terms.as_object().unwrap().clone());
        pipeline.set_policy(&self.caller, wallet, Mode::Auto.into()).await.unwrap();
        pipeline.grant(&self.caller, wallet, from_value(all).unwrap(), None).await.unwrap();
        self
    }

    pub(super) async fn hosted() -> Self {
        Self::first().await.granted(json!({})).await
    }

    /// How many signatures were made, and the places of those that were sent.
    pub(super) fn ledger(&self) -> (usize, Vec<u64>) {
        let ledger = self.chain.ledger.lock();
        let mut places = Vec::from_iter(ledger.sent.values().map(|place| place.0));
        places.sort_unstable();
        (ledger.signatures, places)
    }

    /// Starts the follower's work, and returns once the signer is at its own.
    pub(super) async fn begin_signing(&self) -> (Arc<Barrier>, JoinHandle<()>) {
        let stall = Arc::new(Barrier::new(2));
        self.set(Faults { signer_stall: Some(Arc::clone(&stall)), ..Faults::default() });
        let work = tokio::spawn(do_due_work(Arc::clone(&self.pipeline)));
        stall.wait().await;
        (stall, work)
    }
}

#[tokio::test]
async fn each_leg_is_signed_once_and_only_after_the_one_before_is_mined() {
    let process = Process::hosted().await;
    let action = process.actions(&[1, 1]).await.remove(0);
    process.set(Faults { mines_nothing: true, ..Faults::default() });
    process.pass(60).await;
    assert_eq!(process.ledger(), (1, vec![0]));
    process.set(Faults::default());
    process.pass(60).await;
    assert_eq!(process.told(&action).await, (ActionState::Completed, Some(Funds::Moved)));
    assert_eq!(process.ledger(), (2, vec![0, 1]));
}

#[tokio::test]
async fn a_signature_is_never_sent_if_its_authority_ended_while_the_signer_was_at_work() {
    for ending in ["grant", "mode", "lock", "token", "expiry"] {
        let process = Process::first().await;
        let terms = json!({ "expiresAt": process.pipeline.now() + 30 });
        let process = process.granted(terms).await;
        let Process { pipeline, caller, .. } = &process;
        let action = process.actions(&[1]).await.remove(0);
        let (stall, work) = process.begin_signing().await;
        match ending {
            "grant" => {
                let grant = pipeline.grants(caller, action.wallet).await.unwrap().remove(0);
                pipeline.revoke_grant(caller, &grant.id).await.unwrap();
            }
            "mode" => {
                drop(pipeline.set_policy(caller, action.wallet, Mode::Manual.into()).await.unwrap())
            }
            "lock" => {
                drop(pipeline.set_policy(caller, action.wallet, Mode::Denied.into()).await.unwrap())
            }
            "token" => {
                drop(pipeline.store.revoke_token(&caller.token, pipeline.now()).await.unwrap())
            }
            _ => process.wind(30),
        }
        stall.wait().await;
        work.await.unwrap();
        process.pass(10).await;
        assert_eq!(
            process.told(&action).await,
            (ActionState::Failed, Some(Funds::NotMoved)),
            "{ending}"
        );
        assert_eq!(process.ledger(), (1, vec![]), "{ending}");
    }
}

#[tokio::test]
async fn the_signer_is_not_asked_for_a_submission_that_is_not_the_builds() {
    let process = Process::hosted().await;
    let action = process.actions(&[1]).await.remove(0);
    process.set(Faults { miscounts: true, ..Faults::default() });
    process.pass(1000).await;
    assert_eq!(
        (process.ledger(), process.told(&action).await),
        ((0, vec![]), (ActionState::Failed, Some(Funds::NotMoved)))
    );
}

#[tokio::test]
async fn nothing_is_signed_for_a_build_whose_key_was_retired() {
    let process = Process::hosted().await;
    let action = process.actions(&[1]).await.remove(0);
    *process.keys.lock() = Arc::new(AttestationKey::generate().into());
    process.pass(1).await;
    assert!(reason(&process.read(&action).await).contains("is retired"));
    assert_eq!(process.ledger(), (0, vec![]));
}

#[tokio::test]
async fn a_fee_is_raised_only_after_a_simulation_that_is_as_reviewed() {
    let process = Process::hosted().await;
    let (action, stuck) = (process.actions(&[1]).await.remove(0), || Faults {
        wants_more: true,
        ..Faults::default()
    });
    process.set(Faults { mines_nothing: true, ..Faults::default() });
    process.pass(1).await;
    for faults in [Faults { takes_more: true, ..stuck() }, Faults { reverts: true, ..stuck() }] {
        process.set(faults);
        process.pass(60).await;
        assert_eq!(
            (process.ledger(), process.told(&action).await),
            ((1, vec![0]), (ActionState::Submitted, None))
        );
    }
    let told = process.read(&action).await.signer_failure.unwrap();
    assert!(told.starts_with("its fee is not raised: "), "{told}");
    process.set(stuck());
    process.pass(60).await;
    assert_eq!(process.ledger(), (2, vec![0, 0]));
    assert_eq!(process.read(&action).await.signer_failure, None);
}

#[tokio::test]
async fn no_fee_is_raised_for_a_revoked_token() {
    let process = Process::hosted().await;
    let Process { pipeline, caller, .. } = &process;
    let action = process.actions(&[1]).await.remove(0);
    process.set(Faults { mines_nothing: true, ..Faults::default() });
    process.pass(1).await;
    pipeline.store.revoke_token(&caller.token, pipeline.now()).await.unwrap();
    process.set(Faults { wants_more: true, ..Faults::default() });
    process.pass(60).await;
    assert_eq!(process.ledger(), (1, vec![0]));
    assert!(process.read(&action).await.signer_failure.unwrap().contains("revoked"));
}

#[tokio::test]
async fn no_fee_is_raised_past_the_deadline_and_what_was_sent_is_still_followed() {
    let process = Process::hosted().await;
    let body = json!({ "chains": [1], "deadline": process.pipeline.now() + 60 });
    let build = json!(process.pipeline.build(&process.caller, Family::Evm, body).await.unwrap());
    let action = process.commit(&build).await.unwrap().unwrap().actions.remove(0);
    process.set(Faults { mines_nothing: true, ..Faults::default() });
    process.pass(60).await;
    process.set(Faults { wants_more: true, ..Faults::default() });
    process.pass(60).await;
    assert_eq!(process.ledger(), (1, vec![0]));
    process.set(Faults::default());
    process.pass(60).await;
    assert_eq!(process.told(&action).await, (ActionState::Completed, Some(Funds::Moved)));
}

#[tokio::test]
async fn held_actions_have_a_limit_of_their_own_and_leave_the_send_queue_free() {
    let budget = json!({ "chain": 1, "asset": "native", "perCommit": "100" });
    let process =
        Process::first().await.granted(json!({ "budgets": [budget], "otherwise": "ask" })).await;
    let mut commits = vec![];
    for _ in 0..limits::HELD_PER_WALLET {
        commits.push(process.commit(&process.build(&[1, 1]).await));
    }
    let mut held = vec![];
    for commit in commits {
        held.extend(commit.await.unwrap().unwrap().actions);
    }
    let one_more = process.build(&[1, 1]).await;
    let refusal = process.commit(&one_more).await.unwrap().unwrap_err();
    assert!(
        refusal.code == Code::RateLimited && refusal.message.contains("Actions held"),
        "{refusal}"
    );

    let covered = process.actions(&[1]).await.remove(0);
    process.pipeline.approve(&process.caller, &held[0].id, held[0].revision).await.unwrap();
    assert!(process.commit(&one_more).await.unwrap().unwrap().actions[0].held.is_some());
    process.pass(10).await;
    for action in [&covered, &held[0]] {
        assert_eq!(process.read(action).await.state, ActionState::Completed);
    }
}
