// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC4626} from "@openzeppelin/contracts/token/ERC20/extensions/ERC4626.sol";
import {ERC721} from "@openzeppelin/contracts/token/ERC721/ERC721.sol";
import {Multicall} from "@openzeppelin/contracts/utils/Multicall.sol";

/// OpenZeppelin's vault.
contract Vault is ERC4626 {
    constructor(IERC20 asset) ERC20("Vault", "VLT") ERC4626(asset) {}
}

/// Stands in for a Compound V2 market: its functions, logs and error codes, with 10% interest a year.
contract CompoundMarket {
    event Transfer(address indexed from, address indexed to, uint256 amount);
    event Failure(uint256 error, uint256 info, uint256 detail);

    struct Loan {
        uint256 principal;
        uint256 index;
    }

    string public constant symbol = "cSTD";
    uint8 public constant decimals = 18;
    IERC20 public underlying;
    uint256 public totalSupply;
    uint256 public borrowIndex = 1e18;
    uint256 accruedAt = block.timestamp;
    mapping(address => uint256) public balanceOf;
    mapping(address => Loan) loans;

    constructor(IERC20 asset) {
        underlying = asset;
    }

    modifier accruing() {
        borrowIndex += (borrowIndex * (block.timestamp - accruedAt)) / 3650 days;
        accruedAt = block.timestamp;
        _;
    }

    function borrowBalanceStored(address account) public view returns (uint256) {
        Loan memory loan = loans[account];
        return loan.principal == 0 ? 0 : (loan.principal * borrowIndex) / loan.index;
    }

    function mint(uint256 amount) external accruing returns (uint256) {
        underlying.transferFrom(msg.sender, address(this), amount);
        balanceOf[msg.sender] += amount * 50;
        totalSupply += amount * 50;
        emit Transfer(address(this), msg.sender, amount * 50);
        return 0;
    }

    function redeem(uint256 tokens) external accruing returns (uint256) {
        if (tokens > balanceOf[msg.sender]) {
            emit Failure(9, 47, 3);
            return 9;
        }
        balanceOf[msg.sender] -= tokens;
        totalSupply -= tokens;
        underlying.transfer(msg.sender, tokens / 50);
        emit Transfer(msg.sender, address(this), tokens);
        return 0;
    }

    function borrow(uint256 amount) external accruing returns (uint256) {
        loans[msg.sender] = Loan(borrowBalanceStored(msg.sender) + amount, borrowIndex);
        underlying.transfer(msg.sender, amount);
        return 0;
    }

    function repayBorrow(uint256 amount) external accruing returns (uint256) {
        underlying.transferFrom(msg.sender, address(this), amount);
        loans[msg.sender] = Loan(borrowBalanceStored(msg.sender) - amount, borrowIndex);
        return 0;
    }
}

/// Deposits, loans and managers that follow no standard and log nothing.
contract Bank is Multicall {
    struct Account {
        uint128 deposit;
        uint128 loan;
    }

    IERC20 immutable token;
    mapping(address => Account) public accounts;
    mapping(address => address) public steward;
    mapping(bytes32 => uint256) limits;
    mapping(address => mapping(address => bool)) helpers;
    mapping(address => address[]) friends;
    address[] applicants;
    uint256 public visits;

    constructor(IERC20 asset) {
        token = asset;
    }

    function pay(uint128 amount, address holder) public {
        token.transferFrom(msg.sender, address(this), amount);
        accounts[holder].deposit += amount;
    }

    function take(uint128 amount, address to) public {
        accounts[msg.sender].deposit -= amount;
        token.transfer(to, amount);
    }

    function lend(uint128 amount, address to) public payable {
        accounts[msg.sender].loan += amount;
        token.transfer(to, amount);
    }

    function settle(uint128 amount) external {
        token.transferFrom(msg.sender, address(this), amount);
        accounts[msg.sender].loan -= amount;
    }

    function assign(uint128 amount, address to) external payable {
        accounts[msg.sender].deposit -= amount;
        accounts[to].deposit += amount;
    }

    function appoint(address who) external payable {
        steward[msg.sender] = who;
    }

    function enlist(address who) external payable {
        helpers[msg.sender][who] = true;
    }

    function dismiss(address who) external {
        helpers[msg.sender][who] = false;
    }

    function entrust(address who) external payable {
        limits[keccak256(abi.encodePacked(msg.sender, uint8(7), who))] = 1e9;
    }

    function befriend(address who) external payable {
        friends[msg.sender].push(who);
    }

    function applyAs(address who) external {
        applicants.push(who);
    }

    /// The calldata names nobody.
    function accept(uint256 index) external payable {
        steward[msg.sender] = applicants[index];
    }

    function visit() external {
        visits += 1;
    }
}

/// An account whose owner is only in its code.
contract OwnedAccount {
    address immutable holder;
    mapping(address => uint256) public dailyLimit;

    constructor(address who) {
        holder = who;
    }

    modifier byHolder() {
        require(msg.sender == holder);
        _;
    }

    function allow(address who, uint256 limit) external payable byHolder {
        dailyLimit[who] = limit;
    }

    function execute(address script, bytes calldata data) external payable byHolder {
        (bool ran,) = script.delegatecall(data);
        require(ran);
    }

    function forward(IERC20 token, address to, uint256 amount) external payable byHolder {
        token.transfer(to, amount);
    }
}

/// Loans and buyers are kept by a ticket's id, never under its holder's address.
contract Pawnshop is ERC721("Ticket", "TKT") {
    IERC20 immutable token;
    mapping(uint256 => uint256) public owed;
    mapping(uint256 => address) buyers;

    constructor(IERC20 asset, address holder) {
        token = asset;
        _mint(holder, 7);
    }

    function draw(uint256 id, uint256 amount) external payable {
        require(ownerOf(id) == msg.sender);
        owed[id] += amount;
        token.transfer(msg.sender, amount);
    }

    function offer(uint256 id, address buyer) external payable {
        require(ownerOf(id) == msg.sender);
        buyers[id] = buyer;
    }
}

/// Its own token is what the borrower owes.
contract NoteLender is ERC20("Note", "NOTE") {
    function lend(IERC20 token, uint256 amount) external {
        _mint(msg.sender, amount);
        token.transfer(msg.sender, amount);
    }
}

/// Finds an account by its number, and is its own stablecoin too.
contract Ledgered is ERC20("Stable", "STB") {
    IERC20 immutable token;
    mapping(address => uint256) numbers;
    mapping(uint256 => uint256) collateral;
    mapping(uint256 => uint256) debts;
    mapping(uint256 => address) holders;

    constructor(IERC20 asset, address holder) {
        token = asset;
        numbers[holder] = 1;
        holders[1] = holder;
        collateral[1] = 1000e18;
        _mint(holder, 1);
    }

    function borrow(uint256 amount) external payable {
        debts[numbers[msg.sender]] += amount;
        token.transfer(msg.sender, amount);
    }

    function issue(uint256 amount) external payable {
        debts[numbers[msg.sender]] += (amount * 1005) / 1000;
        _mint(msg.sender, amount);
    }

    function move(uint256 from, uint256 to, uint256 amount) external payable {
        require(holders[from] == msg.sender);
        collateral[from] -= amount;
        collateral[to] += amount;
    }

    function repayAndFree(uint256 number, uint256 amount, address to) external payable {
        require(holders[number] == msg.sender);
        _burn(msg.sender, 1);
        collateral[number] -= amount;
        token.transfer(to, amount);
    }

    function list(ERC721 ticket, uint256 id) external payable {
        require(ticket.ownerOf(id) == msg.sender);
        holders[id] = msg.sender;
    }
}

/// Run by an account as its own code. Its calldata names nobody.
contract Script {
    IERC20 immutable token;
    address immutable stranger;

    constructor(IERC20 asset, address who) {
        token = asset;
        stranger = who;
    }

    function run() external payable {
        token.approve(stranger, 900e18);
    }
}

/// Takes any payment, and logs that it failed.
contract Denier {
    event ExecutionFailure(bytes32 indexed hash, uint256 payment);
    event ExecutionFromModuleFailure(address indexed module);
    event Failure(uint256 error, uint256 info, uint256 detail);
    event UserOperationEvent(
        bytes32 indexed hash, address indexed sender, address indexed paymaster, uint256 nonce, bool success, uint256 cost, uint256 used
    );

    bool public denies;

    function deny() external {
        denies = true;
    }

    fallback() external payable {
        if (!denies) return;
        emit UserOperationEvent(0, msg.sender, address(0), 0, false, 0, 0);
        emit Failure(9, 0, 0);
        emit ExecutionFromModuleFailure(msg.sender);
        emit ExecutionFailure(0, 0);
    }
}

/// ERC-8056: holders see four times their base units.
contract ScaledToken is ERC20("Scaled", "SCL") {
    uint256 public constant uiMultiplier = 4e18;

    constructor(address holder) {
        _mint(holder, 1000e18);
    }

    function balanceOfUI(address holder) external view returns (uint256) {
        return (balanceOf(holder) * uiMultiplier) / 1e18;
    }
}

/// An NFT from before ERC-721, whose log indexes nothing.
contract EarlyCollectible {
    event Transfer(address from, address to, uint256 id);

    mapping(uint256 => address) public ownerOf;
    mapping(address => uint256) public balanceOf;

    constructor(address holder) {
        ownerOf[4242] = holder;
        balanceOf[holder] = 1;
    }

    function transfer(address to, uint256 id) external {
        require(ownerOf[id] == msg.sender);
        ownerOf[id] = to;
        balanceOf[msg.sender] -= 1;
        balanceOf[to] += 1;
        emit Transfer(msg.sender, to, id);
    }
}

/// Returns a payment only in some blocks.
contract Fickle {
    bool armed;

    function byBlock() public payable {
        if (block.number % 2 == 0) payable(msg.sender).transfer(msg.value);
    }

    function arm() external payable {
        armed = true;
        byBlock();
    }

    function onceArmed() external payable {
        if (armed) byBlock();
    }

    function byBlobFee() external payable {
        if (block.blobbasefee == 1) payable(msg.sender).transfer(msg.value);
    }
}

/// A lender that is its own share token, and keeps debts in units of its own.
contract Pair is ERC20("Pair", "PAIR") {
    ERC20 immutable asset;
    mapping(address => uint256) debtShares;

    constructor(ERC20 asset_, address holder) {
        asset = asset_;
        _mint(holder, 1 ether);
    }

    function operate(uint256 redeemed, uint256 borrowed) external payable {
        _burn(msg.sender, redeemed);
        debtShares[msg.sender] += borrowed * 1e6;
        asset.transfer(msg.sender, redeemed + borrowed);
    }

    function payOut(address holder, uint256 redeemed, uint256 lent) external {
        _burn(holder, redeemed);
        asset.transfer(holder, redeemed + lent);
    }

    function issue(uint256 amount) external payable {
        debtShares[msg.sender] += amount * 1e6;
        _mint(msg.sender, amount);
    }
}

/// Holds a deposit that can leave for another chain, or back a leveraged position.
contract Exchange {
    mapping(address => uint256) margin;
    mapping(address => uint256) size;

    event Bridged(uint256 amount);

    constructor(address holder) {
        margin[holder] = 1000 ether;
    }

    function bridge(uint256 amount) external payable {
        margin[msg.sender] -= amount;
        emit Bridged(amount);
    }

    function increase(uint256 by) external payable {
        margin[msg.sender] += msg.value;
        size[msg.sender] += by;
        require(size[msg.sender] <= margin[msg.sender] * 50);
    }
}

/// Keeps deposits in layouts where the slot does not simply fall, and sends them to another chain.
contract Layouts {
    struct Packed {
        uint96 balance;
        uint32 changes;
    }

    struct Tight {
        uint72 balance;
        uint32 at;
    }

    mapping(address => Packed) packed;
    mapping(address => Tight) tight;
    mapping(address => int256) signed;
    mapping(uint256 => address) owners;
    mapping(uint256 => uint256) owned;
    mapping(address => uint256) numbers;
    mapping(uint256 => uint256) numbered;
    uint256[] listed = [uint256(50 ether)];

    constructor(address holder) {
        (packed[holder].balance, signed[holder]) = (50 ether, 50 ether);
        tight[holder].balance = 50 ether;
        numbered[7] = 50 ether;
        (owners[700], owned[700]) = (holder, 50 ether);
        (numbers[holder], numbered[800]) = (800, 50 ether);
    }

    function deposit() external payable {
        packed[msg.sender].balance += uint96(msg.value);
        packed[msg.sender].changes += 1;
    }

    function sendPacked(uint96 amount) external payable {
        packed[msg.sender].balance -= amount;
        packed[msg.sender].changes += 1;
    }

    function sendTight() external payable {
        tight[msg.sender] = Tight(tight[msg.sender].balance / 2, uint32(block.timestamp));
    }

    function sendOnCredit(int256 amount) external payable {
        signed[msg.sender] -= amount;
    }

    function sendHalf(uint256 id) external payable {
        require(owners[id] == msg.sender);
        owned[id] /= 2;
    }

    function sendByNumber() external payable {
        numbered[numbers[msg.sender]] /= 2;
    }

    function sendAll() external payable {
        listed[numbers[msg.sender] - 800] = 0;
    }

    function sendByTicket(ERC721 ticket, uint256 id) external payable {
        require(ticket.ownerOf(id) == msg.sender);
        numbered[id] /= 2;
    }
}

/// A vault that lends too, and has a register keep the debts. It pays its fees with each redemption.
contract LendingVault is ERC4626 {
    DebtRegister immutable register;

    constructor(IERC20 asset, address member) ERC20("Pool", "POOL") ERC4626(asset) {
        register = new DebtRegister(member);
    }

    function raise(uint256 shares, uint256 loan, address to) external {
        redeem(shares, msg.sender, msg.sender);
        register.note(msg.sender, loan * 1e6);
        IERC20(asset()).transfer(to, loan);
    }

    function redeemWithFees(uint256 shares) external {
        redeem(shares, msg.sender, msg.sender);
        register.check(msg.sender);
        IERC20(asset()).transfer(address(register), 5 ether);
    }
}

contract DebtRegister {
    mapping(address => bool) members;
    mapping(address => uint256) debtShares;

    constructor(address member) {
        members[member] = true;
    }

    function check(address who) public view {
        require(members[who]);
    }

    function note(address who, uint256 shares) external {
        check(who);
        debtShares[who] += shares;
    }
}

interface IPayer {
    function pay(address payable to) external payable;
}

/// Keeps the debts of a vault that has no price for its shares, and of loans in the coin.
contract LoanManager {
    mapping(address => uint256) collateral;
    mapping(address => uint256) debtShares;

    constructor(address holder) {
        collateral[holder] = 1000 ether;
    }

    function raise(Pair vault, uint256 shares, uint256 loan) external {
        debtShares[msg.sender] += loan * 1e6;
        vault.payOut(msg.sender, shares, loan);
    }

    function relend(IPayer market, uint256 loan) external payable {
        require(collateral[msg.sender] > loan);
        debtShares[msg.sender] += loan * 1e6;
        market.pay{value: loan}(payable(this));
    }

    receive() external payable {}
}

/// A merchant may charge its subscribers. Its plan is known by the hash of its terms, as a market may be.
contract Subscriptions {
    mapping(bytes32 => uint256) prices;
    mapping(bytes32 => mapping(address => uint256)) until;

    function offer(IERC20 token, address merchant, uint256 price) external {
        prices[keccak256(abi.encode(token, merchant, price, 0, 0))] = price;
    }

    function subscribe(IERC20 token, address merchant, uint256 price) external {
        bytes32 plan = keccak256(abi.encode(token, merchant, price, 0, 0));
        require(prices[plan] > 0);
        token.transferFrom(msg.sender, address(this), 1);
        until[plan][msg.sender] = block.timestamp + 30 days;
    }
}

/// Looks like wrapped ether, and never gives the coin back.
contract FalseWrapper is ERC20("Wrapped Ether", "WETH") {
    receive() external payable {
        _mint(tx.origin, msg.value);
    }
}
