//! Digests and attestations: what binds a Build to this server and to its evidence.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{
    Code, Error, Result, Timestamp,
    build::{Build, BuildStatus, Plan},
    canonical::to_vec as canonical,
    evidence::Evidence,
    limits,
};

/// `sha256:` and the SHA-256 of the value's RFC 8785 form.
pub fn digest(value: &impl Serialize) -> Result<String> {
    canonical(value).map(|bytes| hash(&bytes))
}

/// On a processor without SHA instructions, this library is twice as fast as `sha2`.
fn hash(bytes: &[u8]) -> String {
    let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes);
    format!("sha256:{}", alloy_primitives::hex::encode(hash))
}

/// An Ed25519 key that attests Builds and signs the audit log. It never signs for a wallet.
#[derive(Clone)]
pub struct AttestationKey {
    key: SigningKey,
    public: PublicKey,
}

impl AttestationKey {
    pub fn generate() -> Self {
        Self::from_seed(&rand::random())
    }

    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let key = SigningKey::from_bytes(seed);
        Self { public: key.verifying_key().into(), key }
    }

    pub fn seed(&self) -> &[u8; 32] {
        self.key.as_bytes()
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// A compact JWS.
    pub(crate) fn sign(&self, claims: &impl Serialize) -> Result<String> {
        let header = Header { alg: "EdDSA".into(), kid: self.public.id.clone() };
        let signed =
            format!("{}.{}", BASE64.encode(canonical(&header)?), BASE64.encode(canonical(claims)?));
        let signature = BASE64.encode(self.key.sign(signed.as_bytes()).to_bytes());
        Ok(format!("{signed}.{signature}"))
    }
}

/// It is written as a JWK's `x`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct PublicKey {
    key: VerifyingKey,
    id: String,
}

impl PublicKey {
    /// The `kid` of its attestations: its RFC 7638 thumbprint.
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl From<VerifyingKey> for PublicKey {
    fn from(key: VerifyingKey) -> Self {
        let members = format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{}"}}"#, BASE64.encode(key));
        Self { key, id: BASE64.encode(Sha256::digest(members)) }
    }
}

impl From<PublicKey> for String {
    fn from(public: PublicKey) -> Self {
        BASE64.encode(public.key)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(x: String) -> Result<Self, Self::Error> {
        let key = BASE64.decode(x).ok().and_then(|bytes| VerifyingKey::try_from(&bytes[..]).ok());
        key.map(Self::from).ok_or("is not an Ed25519 key")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyUse {
    Signs,
    Verifies,
    /// It came back with a restore, and may have leaked and been retired since the backup. So nothing that it
    /// attested is simulated or committed anew.
    Restored,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedKey {
    pub x: PublicKey,
    pub r#use: KeyUse,
}

/// The key that this process attests with, and all whose attestations verify, newest first.
#[derive(Clone)]
pub struct Keyring {
    own: AttestationKey,
    listed: Vec<ListedKey>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Jwks {
    pub keys: Vec<Jwk>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Jwk {
    pub kty: String,
    pub crv: String,
    pub alg: String,
    pub r#use: String,
    pub kid: String,
    pub x: String,
}

#[derive(Serialize, Deserialize)]
struct Header {
    alg: String,
    kid: String,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    digest: String,
    status: BuildStatus,
    exp: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<String>,
    /// Tells two simulations with the same evidence apart, since a refusal is final for one of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    jti: Option<String>,
}

impl From<AttestationKey> for Keyring {
    fn from(own: AttestationKey) -> Self {
        let listed = vec![ListedKey { x: own.public.clone(), r#use: KeyUse::Signs }];
        Self { own, listed }
    }
}

impl Keyring {
    /// `None` unless `own` is listed as signing.
    pub fn new(own: AttestationKey, listed: Vec<ListedKey>) -> Option<Self> {
        let signs = listed.iter().any(|key| key.x == own.public && key.r#use == KeyUse::Signs);
        signs.then_some(Self { own, listed })
    }

    pub fn own(&self) -> &AttestationKey {
        &self.own
    }

    pub fn jwks(&self) -> Jwks {
        Jwks::of(&self.listed)
    }

    pub(crate) fn find(&self, id: &str) -> Option<&ListedKey> {
        self.listed.iter().find(|key| key.x.id == id)
    }

    /// Attests a plan as staged or, with evidence, as simulated.
    pub fn attest(&self, plan: Plan, evidence: Option<Evidence>) -> Result<Build> {
        let plan_bytes = canonical(&plan)?;
        let evidence_bytes = evidence.as_ref().map(canonical).transpose()?;
        let size = plan_bytes.len() + evidence_bytes.as_ref().map_or(0, Vec::len);
        if size > limits::BUILD_BYTES {
            let cause = format!(
                "the Build would be {size} bytes, over the limit of {}; split the batch",
                limits::BUILD_BYTES
            );
            return Err(Code::TooLarge.at("actions", cause));
        }
        let status = if evidence.is_some() { BuildStatus::Simulated } else { BuildStatus::Staged };
        let claims = Claims {
            digest: hash(&plan_bytes),
            status,
            exp: plan.expires_at,
            evidence: evidence_bytes.as_deref().map(hash),
            jti: evidence.as_ref().map(|_| crate::random_id("sim")),
        };
        let attestation = self.own.sign(&claims)?;
        Ok(Build { plan, status, evidence, digest: claims.digest.into(), attestation })
    }

    /// The Build, and the use of the key that attested it.
    pub(crate) fn open(&self, build: Value) -> Result<(Build, KeyUse)> {
        let mut key_use = KeyUse::Restored;
        let build = Self::open_with(build, |id| {
            let key = self.find(id)?;
            key_use = key.r#use;
            Some(key.x.clone())
        })?;
        Ok((build, key_use))
    }

    /// Checks the JSON as it was sent, before any field is interpreted, so that an added field counts as a change.
    fn open_with(build: Value, key_of: impl FnOnce(&str) -> Option<PublicKey>) -> Result<Build> {
        let Value::Object(mut fields) = build else {
            return Err(Error::invalid(
                "build",
                "must be the Build object that stage, simulate or build returned",
            ));
        };
        let Some(Value::String(attestation)) = fields.remove("attestation") else {
            return Err(changed("it has no attestation"));
        };
        let claims: Claims = verified_claims(&attestation, key_of).ok_or_else(|| {
            let cause = "its attestation was not made by this server, or its key is retired; if it was \
                         sent to commit before, look for its Actions before you make a new one";
            Code::BuildInvalid.at("build", cause)
        })?;
        let status =
            fields.remove("status").and_then(|status| BuildStatus::deserialize(status).ok());
        if status != Some(claims.status) {
            return Err(changed("its status is not the attested one"));
        }
        let stated_digest = fields.remove("digest");
        let evidence: Map<_, _> = ["simulation", "report", "summary"]
            .iter()
            .filter_map(|key| fields.remove_entry(*key))
            .collect();
        if stated_digest.as_ref().and_then(Value::as_str) != Some(&claims.digest)
            || digest(&fields)? != claims.digest
        {
            return Err(changed("its content does not match the attested digest"));
        }
        let evidence = Some(evidence).filter(|evidence| !evidence.is_empty());
        if evidence.as_ref().map(digest).transpose()? != claims.evidence {
            return Err(changed("its evidence is not what was attested"));
        }
        let (plan, evidence) = (typed(fields)?, evidence.map(typed).transpose()?);
        Ok(Build {
            plan,
            status: claims.status,
            evidence,
            digest: claims.digest.into(),
            attestation,
        })
    }
}

/// The claims of a JWS, if the key that it names has signed it.
pub(crate) fn verified_claims<T: DeserializeOwned>(
    jws: &str,
    key_of: impl FnOnce(&str) -> Option<PublicKey>,
) -> Option<T> {
    let (signed, signature) = jws.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let header: Header = serde_json::from_slice(&BASE64.decode(header).ok()?).ok()?;
    let signature = Signature::from_slice(&BASE64.decode(signature).ok()?).ok()?;
    key_of(&header.kid)?.key.verify_strict(signed.as_bytes(), &signature).ok()?;
    serde_json::from_slice(&BASE64.decode(claims).ok()?).ok()
}

impl Jwks {
    pub fn of(listed: &[ListedKey]) -> Self {
        let public = |key: &ListedKey| Jwk {
            kty: "OKP".into(),
            crv: "Ed25519".into(),
            alg: "EdDSA".into(),
            r#use: "sig".into(),
            kid: key.x.id.clone(),
            x: key.x.clone().into(),
        };
        Self { keys: listed.iter().map(public).collect() }
    }

    pub(crate) fn find(&self, id: &str) -> Option<PublicKey> {
        let key = self.keys.iter().find(|key| key.kid == id && key.crv == "Ed25519")?;
        key.x.clone().try_into().ok()
    }

    /// The Build, if one of these keys attested it just as it is. It may have expired or failed.
    pub fn open(&self, build: Value) -> Result<Build> {
        Keyring::open_with(build, |id| self.find(id))
    }
}

fn typed<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T> {
    serde_json::from_value(Value::Object(fields))
        .map_err(|_| changed("a number in it changed its form"))
}

fn changed(cause: &str) -> Error {
    Code::BuildInvalid
        .at("build", format!("{cause}; pass the Build on unchanged, or make a new one"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;
    use proptest::prelude::*;
    use serde_json::json;

    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, inner)| pointers(inner, format!("{at}/{key}"), found))
            }
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(i, inner)| pointers(inner, format!("{at}/{i}"), found)),
            _ => {}
        }
        found.push(at);
    }

    #[test]
    fn the_key_id_is_the_thumbprint_of_rfc_8037() {
        let seed = BASE64.decode("nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A").unwrap();
        assert_eq!(
            AttestationKey::from_seed(&seed.try_into().unwrap()).public().id(),
            "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
        );
    }

    #[test]
    fn an_earlier_key_verifies_and_a_strange_one_does_not() {
        let (old, new) = (AttestationKey::generate(), AttestationKey::generate());
        let build = Keyring::from(old.clone()).attest(fixtures::plan(1), None).unwrap();
        let listed = [(&new, KeyUse::Signs), (&old, KeyUse::Verifies)]
            .map(|(key, r#use)| ListedKey { x: key.public.clone(), r#use });
        let both = Keyring::new(new.clone(), listed.to_vec()).unwrap();
        assert_eq!(both.open(json!(build)), Ok((build.clone(), KeyUse::Verifies)));
        assert_eq!(Keyring::from(new).open(json!(build)).unwrap_err().code, Code::BuildInvalid);
        assert!(Keyring::new(old, listed.to_vec()).is_none());
    }

    proptest! {
        #![proptest_config(fixtures::seeded())]
        #[test]
        fn any_one_change_is_refused(place: prop::sample::Index, grow: bool, simulated: bool, label: String) {
            let mut plan = fixtures::plan(2);
            plan.origin.app = label;
            let evidence = simulated.then(|| fixtures::evidence(&plan, fixtures::swap(100, 200)));
            let keyring = fixtures::keyring();
            let build = keyring.attest(plan, evidence).unwrap();
            let mut sent = json!(build);
            prop_assert_eq!(keyring.open(sent.clone()), Ok((build, KeyUse::Signs)));

            let mut places = vec![];
            pointers(&sent, String::new(), &mut places);
            match sent.pointer_mut(place.get::<String>(&places)).unwrap() {
                Value::Object(fields) if grow => drop(fields.insert("extra".into(), Value::Null)),
                Value::Object(fields) => drop(fields.remove(&fields.keys().next().unwrap().clone())),
                Value::Array(items) if grow || items.is_empty() => items.push(Value::Null),
                Value::Array(items) => drop(items.pop()),
                Value::String(text) => text.push('0'),
                scalar => *scalar = json!(scalar.as_u64().map_or(7, |number| number + 1)),
            }
            prop_assert_eq!(keyring.open(sent).unwrap_err().code, Code::BuildInvalid);
        }
    }
}
