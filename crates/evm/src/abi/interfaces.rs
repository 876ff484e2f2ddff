//! The standard interfaces that evidence is read through.

use alloy_sol_types::sol;

sol! {
    interface Erc20 {
        event Transfer(address indexed from, address indexed to, uint256 amount);
        event Approval(address indexed owner, address indexed spender, uint256 amount);
        function name() returns (string);
        function symbol() returns (string);
        function decimals() returns (uint8);
        function totalSupply() returns (uint256);
        function nonces(address owner) returns (uint256);
        /// ERC-8056.
        function uiMultiplier() returns (uint256);
        function balanceOf(address holder) returns (uint256);
        function allowance(address owner, address spender) returns (uint256);
        function approve(address spender, uint256 amount) returns (bool);
        function transfer(address to, uint256 amount) returns (bool);
        function transferFrom(address from, address to, uint256 amount) returns (bool);
    }

    /// Chainlink's.
    interface Aggregator {
        function description() returns (string);
        function latestRoundData() returns (uint80 roundId, int256 answer, uint256 startedAt, uint256 updatedAt, uint80 answeredInRound);
    }

    interface Weth {
        event Deposit(address indexed to, uint256 amount);
        event Withdrawal(address indexed from, uint256 amount);
    }

    interface Erc721 {
        event Transfer(address indexed from, address indexed to, uint256 indexed id);
        event Approval(address indexed owner, address indexed spender, uint256 indexed id);
        event ApprovalForAll(address indexed owner, address indexed operator, bool approved);
        function supportsInterface(bytes4 id) returns (bool);
        function ownerOf(uint256 id) returns (address);
        function getApproved(uint256 id) returns (address);
        function isApprovedForAll(address owner, address operator) returns (bool);
        function setApprovalForAll(address operator, bool approved);
    }

    interface Erc1155 {
        event TransferSingle(address indexed operator, address indexed from, address indexed to, uint256 id, uint256 amount);
        event TransferBatch(address indexed operator, address indexed from, address indexed to, uint256[] ids, uint256[] amounts);
        function balanceOf(address holder, uint256 id) returns (uint256);
    }

    interface Permit2 {
        struct Pull { address from; address to; uint160 amount; address token; }
        event Approval(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration);
        event Permit(address indexed owner, address indexed token, address indexed spender, uint160 amount, uint48 expiration, uint48 nonce);
        event Lockdown(address indexed owner, address token, address spender);
        function allowance(address owner, address token, address spender) returns (uint160 amount, uint48 expiration, uint48 nonce);
        function transferFrom(address from, address to, uint160 amount, address token);
        function transferFrom(Pull[] pulls);
    }

    interface Governed {
        event Upgraded(address indexed implementation);
        event BeaconUpgraded(address indexed beacon);
        event RoleGranted(bytes32 indexed role, address indexed account, address indexed sender);
        event RoleRevoked(bytes32 indexed role, address indexed account, address indexed sender);
        function owner() returns (address);
        function pendingOwner() returns (address);
        function implementation() returns (address);
        function hasRole(bytes32 role, address account) returns (bool);
    }

    interface Safe {
        event ExecutionSuccess(bytes32 indexed hash, uint256 payment);
        event ExecutionFailure(bytes32 indexed hash, uint256 payment);
        event ExecutionFromModuleSuccess(address indexed module);
        event ExecutionFromModuleFailure(address indexed module);
        function masterCopy() returns (address);
        function getThreshold() returns (uint256);
        function getOwners() returns (address[]);
        function isOwner(address account) returns (bool);
        function isModuleEnabled(address module) returns (bool);
        function getStorageAt(uint256 slot, uint256 words) returns (bytes);
    }

    interface EntryPoint {
        event UserOperationEvent(
            bytes32 indexed hash, address indexed sender, address indexed paymaster,
            uint256 nonce, bool success, uint256 gasCost, uint256 gasUsed
        );
        event BeforeExecution();
        function getNonce(address sender, uint192 key) returns (uint256);
    }

    interface DebtToken {
        event BorrowAllowanceDelegated(address indexed owner, address indexed delegate, address indexed asset, uint256 amount);
        function UNDERLYING_ASSET_ADDRESS() returns (address);
        function borrowAllowance(address owner, address delegate) returns (uint256);
    }

    interface CToken {
        event Failure(uint256 error, uint256 info, uint256 detail);
        function underlying() returns (address);
        function borrowIndex() returns (uint256);
        function borrowBalanceStored(address account) returns (uint256);
        function mint(uint256 amount);
        function redeem(uint256 tokens);
        function redeemUnderlying(uint256 amount);
        function borrow(uint256 amount);
        function repayBorrow(uint256 amount);
        function repayBorrowBehalf(address borrower, uint256 amount);
        function liquidateBorrow(address borrower, uint256 amount, address collateral);
        function exitMarket(address market);
    }

    interface Comptroller {
        function checkMembership(address account, address market) returns (bool);
    }

    interface Comet {
        function baseToken() returns (address);
        function borrowBalanceOf(address account) returns (uint256);
    }

    interface Morpho {
        function idToMarketParams(bytes32 id);
    }

    interface Erc4626 {
        function asset() returns (address);
        function convertToAssets(uint256 shares) returns (uint256);
    }

    interface PositionsV3 {
        event IncreaseLiquidity(uint256 indexed id, uint128 liquidity, uint256 amount0, uint256 amount1);
        event DecreaseLiquidity(uint256 indexed id, uint128 liquidity, uint256 amount0, uint256 amount1);
        event Collect(uint256 indexed id, address recipient, uint256 amount0, uint256 amount1);
        function positions(uint256 id);
    }

    interface PositionsV4 {
        event ModifyLiquidity(bytes32 indexed pool, address indexed manager, int24 lower, int24 upper, int256 change, bytes32 id);
        function getPositionLiquidity(uint256 id) returns (uint128);
        function WETH9() returns (address);
        function take(address currency, address to, uint256 amount);
        function clear(address currency, uint256 amount);
    }

    interface GasPriceOracle {
        function getL1Fee(bytes transaction) returns (uint256);
        function getOperatorFee(uint256 gas) returns (uint256);
        function isIsthmus() returns (bool);
    }

    interface NodeInterface {
        function gasEstimateL1Component(address to, bool creation, bytes data) returns (uint64 gas, uint256 baseFee, uint256 l1BaseFee);
    }
}
