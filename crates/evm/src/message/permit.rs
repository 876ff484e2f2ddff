//! The typed data whose meaning we know. Each is recognised by its whole `encodeType`, which is what the
//! contract checks, and never by the names of its fields.

use alloy_primitives::{Address, U256};

use super::{node::Node, typed_data::TypedData};

const EIP_2612: &str =
    "Permit(address owner,address spender,uint256 value,uint256 nonce,uint256 deadline)";
const DAI: &str =
    "Permit(address holder,address spender,uint256 nonce,uint256 expiry,bool allowed)";
/// ERC-4494, as Uniswap's positions have it.
const NFT: &str = "Permit(address spender,uint256 tokenId,uint256 nonce,uint256 deadline)";
const ALL_NFTS: &str =
    "PermitForAll(address operator,bool approved,uint256 nonce,uint256 deadline)";
const EIP_3009: [&str; 2] = [
    "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)",
    "ReceiveWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)",
];
const PERMIT_DETAILS: &str =
    "PermitDetails(address token,uint160 amount,uint48 expiration,uint48 nonce)";
const PERMIT2_ALLOWANCES: [&str; 2] = [
    "PermitSingle(PermitDetails details,address spender,uint256 sigDeadline)",
    "PermitBatch(PermitDetails[] details,address spender,uint256 sigDeadline)",
];
const TOKEN_PERMISSIONS: &str = "TokenPermissions(address token,uint256 amount)";
const PERMIT2_TRANSFERS: [&str; 2] = [
    "PermitTransferFrom(TokenPermissions permitted,address spender,uint256 nonce,uint256 deadline)",
    "PermitBatchTransferFrom(TokenPermissions[] permitted,address spender,uint256 nonce,uint256 deadline)",
];
/// Permit2 lets the spender finish these types with one member of its own.
const PERMIT2_WITNESS_STUBS: [&str; 2] = [
    "PermitWitnessTransferFrom(TokenPermissions permitted,address spender,uint256 nonce,uint256 deadline,",
    "PermitBatchWitnessTransferFrom(TokenPermissions[] permitted,address spender,uint256 nonce,uint256 deadline,",
];

#[derive(Debug, PartialEq)]
pub enum Permit {
    /// Kept by the token itself.
    Token {
        owner: Address,
        allowance: Allowance,
    },
    /// At most one for each token. The owner is whoever signs.
    Permit2(Vec<Allowance>),
    /// For one NFT, or else for an operator. The amount is 1 or 0, and the owner is whoever signs.
    Nft {
        id: Option<U256>,
        allowance: Allowance,
    },
    Transfer {
        token: Address,
        from: Address,
        to: Address,
        amount: U256,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Allowance {
    pub token: Address,
    pub spender: Address,
    pub amount: U256,
    /// `None` is never.
    pub deadline: Option<U256>,
}

impl Permit {
    pub fn recognise(typed: &TypedData) -> Option<Self> {
        let (encode_type, message) = (typed.encode_type.as_str(), &typed.message);
        let is_one_of = |types: [&str; 2], inner| {
            encode_type.strip_suffix(inner).is_some_and(|outer| types.contains(&outer))
        };
        let on_token = |owner, amount, deadline| {
            let (token, spender) = (typed.verifying_contract()?, message.address("spender")?);
            let allowance = Allowance { token, spender, amount, deadline };
            Some(Self::Token { owner: message.address(owner)?, allowance })
        };
        let on_nft = |spender, id, is_approved: bool| {
            let (token, spender) = (typed.verifying_contract()?, message.address(spender)?);
            let (amount, deadline) =
                (U256::from(is_approved && !spender.is_zero()), message.uint("deadline"));
            Some(Self::Nft { id, allowance: Allowance { token, spender, amount, deadline } })
        };
        match encode_type {
            NFT => on_nft("spender", Some(message.uint("tokenId")?), true),
            ALL_NFTS => on_nft("operator", None, message.flag("approved")?),
            EIP_2612 => on_token("owner", message.uint("value")?, message.uint("deadline")),
            DAI => on_token(
                "holder",
                if message.flag("allowed")? { U256::MAX } else { U256::ZERO },
                message.uint("expiry").filter(|expiry| !expiry.is_zero()),
            ),
            _ if EIP_3009.contains(&encode_type) => Some(Self::Transfer {
                token: typed.verifying_contract()?,
                from: message.address("from")?,
                to: message.address("to")?,
                amount: message.uint("value")?,
            }),
            _ if is_one_of(PERMIT2_ALLOWANCES, PERMIT_DETAILS) => {
                // An expiration of zero means the block in which the permit is used.
                let lapse = |details: &Node| {
                    let expiration = details.uint("expiration").filter(|time| !time.is_zero());
                    expiration.or(message.uint("sigDeadline"))
                };
                on_permit2(message, "details", lapse, |_, later| later)
            }
            _ if is_one_of(PERMIT2_TRANSFERS, TOKEN_PERMISSIONS) || has_witness(typed) => {
                let mut permit = on_permit2(
                    message,
                    "permitted",
                    |_| message.uint("deadline"),
                    U256::saturating_add,
                );
                // A transfer of nothing leaves the standing allowance as it is.
                if let Some(Self::Permit2(transfers)) = &mut permit {
                    transfers.retain(|transfer| !transfer.amount.is_zero());
                }
                permit
            }
            _ => None,
        }
    }
}

fn has_witness(typed: &TypedData) -> bool {
    let definition = |name| typed.schema.get(name);
    PERMIT2_WITNESS_STUBS.iter().any(|stub| typed.encode_type.starts_with(stub))
        && definition(typed.primary_type.as_str()).is_some_and(|outer| outer.members.len() == 5)
        && definition("TokenPermissions").is_some_and(|inner| inner.signature == TOKEN_PERMISSIONS)
}

/// `repeated` gives the amount for a token that is listed again: an allowance is overwritten, and transfers add up.
fn on_permit2(
    message: &Node,
    list: &str,
    deadline: impl Fn(&Node) -> Option<U256>,
    repeated: fn(U256, U256) -> U256,
) -> Option<Permit> {
    let spender = message.address("spender")?;
    let mut allowances = Vec::<Allowance>::new();
    for item in message.member(list)?.items() {
        let (token, amount) = (item.address("token")?, item.uint("amount")?);
        let allowance = Allowance { token, spender, amount, deadline: deadline(item) };
        match allowances.iter_mut().find(|earlier| earlier.token == token) {
            Some(earlier) => {
                *earlier = Allowance { amount: repeated(earlier.amount, amount), ..allowance }
            }
            None => allowances.push(allowance),
        }
    }
    (!allowances.is_empty()).then_some(Permit::Permit2(allowances))
}
