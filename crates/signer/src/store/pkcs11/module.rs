//! One PKCS#11 library and its sessions. A process can start a library only once, so all of its keys share it.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use cryptoki::{
    context::{CInitializeArgs, CInitializeFlags, Function, Pkcs11},
    error::{Error, RvError},
    session::{Session, UserType},
    types::AuthPin,
};
use tokio::sync::{Mutex, oneshot};
use zeroize::Zeroizing;

use crate::Cause;

const WRONG_PIN: &str =
    "the token refused the PIN, which is not tried again; correct it and restart";

/// A restart has every token log in again, which is slow on a network.
const BETWEEN_RESTARTS: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Module(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    path: PathBuf,
    library: Option<Pkcs11>,
    /// By the token's label.
    sessions: BTreeMap<String, (Arc<Login>, Session)>,
    stopped_at: Option<Instant>,
    /// A few wrong tries lock a token, or erase it.
    refused: Vec<Arc<Login>>,
}

#[derive(PartialEq)]
pub struct Login {
    token: String,
    pin: Zeroizing<String>,
}

impl Login {
    pub fn new(token: &str, pin: &str) -> Self {
        Self { token: token.to_owned(), pin: pin.to_owned().into() }
    }
}

pub enum Failure {
    /// The HSM works, and cannot do this.
    Refusal(Cause),
    /// The library is started anew after it. Many find a token or a lost connection again in no other way.
    Fault(Cause),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let Error::Pkcs11(code, call) = error else {
            return Self::Fault(format!("the PKCS#11 library failed: {error}"));
        };
        let cause = format!("the HSM answered {call:?} with {code:?}");
        match code {
            RvError::KeyFunctionNotPermitted
            | RvError::KeyTypeInconsistent
            | RvError::MechanismInvalid => Self::Refusal(cause),
            _ if matches!(call, Function::Initialize) => {
                Self::Fault(cause + "; check its library's own settings")
            }
            _ => Self::Fault(cause),
        }
    }
}

impl Module {
    pub fn at(path: &Path) -> Self {
        static MODULES: parking_lot::Mutex<BTreeMap<PathBuf, Module>> =
            parking_lot::Mutex::new(BTreeMap::new());
        let new = || Self(Arc::new(Mutex::new(State { path: path.into(), ..State::default() })));
        // Two spellings of a path load one library.
        let file = path.canonicalize().unwrap_or_else(|_| path.into());
        MODULES.lock().entry(file).or_insert_with(new).clone()
    }

    /// One job at a time, on a thread of its own. So an HSM that hangs holds one thread, and does not hold up a shutdown.
    pub async fn run<T: Send + 'static>(
        &self,
        login: Arc<Login>,
        job: impl FnOnce(&Session) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Cause> {
        let mut state = Arc::clone(&self.0).lock_owned().await;
        let (answer, answered) = oneshot::channel();
        // A failure drops `answer`, which the last line reports.
        _ = std::thread::Builder::new().spawn(move || {
            let done = state.session(&login).and_then(job).map_err(|failure| match failure {
                Failure::Refusal(cause) => cause,
                Failure::Fault(cause) => {
                    state.stop();
                    cause
                }
            });
            _ = answer.send(done);
        });
        answered.await.map_err(|_| "the PKCS#11 library could not be called")?
    }
}

impl State {
    fn session(&mut self, login: &Arc<Login>) -> Result<&Session, Failure> {
        if self.refused.contains(login) {
            return Err(Failure::Refusal(WRONG_PIN.to_owned()));
        }
        let library = match &mut self.library {
            Some(library) => library,
            absent => absent.insert(load(&self.path)?),
        };
        let place = match self.sessions.entry(login.token.clone()) {
            Entry::Occupied(open) if open.get().0 == *login => return Ok(&open.into_mut().1),
            Entry::Occupied(_) => {
                return Err(Failure::Refusal(
                    "another table gives another PIN for this token".to_owned(),
                ));
            }
            Entry::Vacant(place) => place,
        };
        let session = open(library, &login.token)?;
        match session.login(UserType::User, Some(&AuthPin::from(login.pin.as_str()))) {
            Ok(()) | Err(Error::Pkcs11(RvError::UserAlreadyLoggedIn, _)) => {
                Ok(&place.insert((Arc::clone(login), session)).1)
            }
            Err(Error::Pkcs11(
                RvError::PinIncorrect | RvError::PinInvalid | RvError::PinLenRange,
                _,
            )) => {
                self.refused.push(Arc::clone(login));
                Err(Failure::Refusal(WRONG_PIN.to_owned()))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn stop(&mut self) {
        if self.stopped_at.is_some_and(|at| at.elapsed() < BETWEEN_RESTARTS) {
            return;
        }
        self.stopped_at = Some(Instant::now());
        self.sessions.clear();
        // The library stays loaded, since one that has started threads crashes if it is not.
        _ = self.library.clone().map(Pkcs11::finalize);
    }
}

fn load(path: &Path) -> Result<Pkcs11, Failure> {
    Pkcs11::new(path).map_err(|error| {
        tracing::warn!(%error, "a PKCS#11 library cannot be loaded");
        Failure::Refusal("its `module` is missing, or is no PKCS#11 library".to_owned())
    })
}

fn open(library: &Pkcs11, label: &str) -> Result<Session, Failure> {
    match library.initialize(CInitializeArgs::new(CInitializeFlags::OS_LOCKING_OK)) {
        Ok(()) | Err(Error::Pkcs11(RvError::CryptokiAlreadyInitialized, _)) => {}
        Err(error) => return Err(error.into()),
    }
    // A slot's number changes from one start to the next.
    let slots = library.get_slots_with_token()?.into_iter();
    let tokens = slots.filter_map(|slot| Some((slot, library.get_token_info(slot).ok()?)));
    let refuse = |cause: &str| Err(Failure::Refusal(cause.to_owned()));
    match &Vec::from_iter(tokens.filter(|(_, token)| token.label() == label))[..] {
        [] => Err(Failure::Fault("the HSM has no token with that label".to_owned())),
        // A server that is restarted again and again must not use up the last try.
        [(_, token)] if token.user_pin_final_try() || token.user_pin_locked() => {
            refuse("the token is locked, or one wrong PIN from it; log in with the HSM's own tools")
        }
        [(slot, _)] => Ok(library.open_ro_session(*slot)?),
        _ => refuse("the HSM has more than one token with that label"),
    }
}
