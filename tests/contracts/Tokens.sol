// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC20Permit} from "@openzeppelin/contracts/token/ERC20/extensions/ERC20Permit.sol";
import {ERC6909} from "@openzeppelin/contracts/token/ERC6909/ERC6909.sol";

/// OpenZeppelin's token, with its standard errors and EIP-2612. Anyone may mint every token here.
contract StandardToken is ERC20Permit {
    constructor() ERC20("Standard", "STD") ERC20Permit("Standard") {}

    function mint(address to, uint256 amount) external {
        _mint(to, amount);
    }
}

/// OpenZeppelin's token, which holders may burn.
contract BurnableToken is StandardToken {
    function burn(uint256 amount) external {
        _burn(msg.sender, amount);
    }
}

/// Burns 1% of each transfer, and logs that as a transfer to nobody.
contract DeflatingToken is StandardToken {
    function transfer(address to, uint256 amount) public override returns (bool) {
        _burn(msg.sender, amount / 100);
        return super.transfer(to, amount - amount / 100);
    }
}

/// Logs an `Approval` as an allowance is spent, as OpenZeppelin's token did before version 5.
contract TalkativeToken is StandardToken {
    function _spendAllowance(address owner, address spender, uint256 amount) internal override {
        _approve(owner, spender, allowance(owner, spender) - amount);
    }

    function approveAndPay(address spender, uint256 amount) external {
        approve(spender, amount);
        transfer(spender, 1);
    }
}

/// An ERC-20 without metadata, `transfer` or `transferFrom`: the parts that odd tokens get wrong.
abstract contract Ledger {
    event Transfer(address indexed from, address indexed to, uint256 amount);
    event Approval(address indexed owner, address indexed spender, uint256 amount);

    mapping(address => uint256) internal held;
    mapping(address => mapping(address => uint256)) public allowance;
    uint256 public totalSupply;

    function mint(address to, uint256 amount) external {
        held[to] += amount;
        totalSupply += amount;
    }

    function balanceOf(address holder) public view virtual returns (uint256) {
        return held[holder];
    }

    function approve(address spender, uint256 amount) public virtual returns (bool) {
        allowance[msg.sender][spender] = amount;
        emit Approval(msg.sender, spender, amount);
        return true;
    }

    function move(address from, address to, uint256 amount) internal virtual {
        held[from] -= amount;
        held[to] += amount;
        emit Transfer(from, to, amount);
    }
}

/// Works as it should, but has no name, symbol or decimals.
contract NamelessToken is Ledger {
    function transfer(address to, uint256 amount) public virtual returns (bool) {
        move(msg.sender, to, amount);
        return true;
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        allowance[from][msg.sender] -= amount;
        move(from, to, amount);
        return true;
    }
}

/// Has whatever metadata it is given.
contract LabelledToken is NamelessToken {
    string public symbol;
    uint8 public decimals;

    constructor(bytes memory label, uint8 decimals_) {
        (symbol, decimals) = (string(label), decimals_);
    }

    function name() external view returns (string memory) {
        return symbol;
    }
}

/// Names itself as MKR does.
contract Bytes32Token is NamelessToken {
    bytes32 public constant name = "Maker";
    bytes32 public constant symbol = "MKR";
    uint8 public constant decimals = 18;
}

/// Moves balances and emits nothing.
contract SilentToken is NamelessToken {
    function move(address from, address to, uint256 amount) internal override {
        held[from] -= amount;
        held[to] += amount;
    }

    /// Takes the caller's tokens under a name that does not say so.
    function claimReward(address to, uint256 amount) external {
        move(msg.sender, to, amount);
    }
}

/// Burns 1% of each transfer, and logs the whole amount.
contract FeeToken is NamelessToken {
    function move(address from, address to, uint256 amount) internal override {
        super.move(from, to, amount);
        held[to] -= amount / 100;
        totalSupply -= amount / 100;
    }
}

/// Balances are shares, so transfers round and a rebase moves every balance with no event.
contract RebasingToken is NamelessToken {
    uint256 public perThousandShares = 1337;

    function rebase(uint256 perThousandShares_) external {
        perThousandShares = perThousandShares_;
    }

    function balanceOf(address holder) public view override returns (uint256) {
        return held[holder] * perThousandShares / 1000;
    }

    function move(address from, address to, uint256 amount) internal override {
        uint256 shares = amount * 1000 / perThousandShares;
        held[from] -= shares;
        held[to] += shares;
        emit Transfer(from, to, amount);
    }
}

/// Returns false where others revert.
contract FalseToken is NamelessToken {
    function transfer(address to, uint256 amount) public override returns (bool) {
        return amount <= held[msg.sender] && super.transfer(to, amount);
    }
}

/// Returns nothing, as USDT does.
contract VoidToken is Ledger {
    function transfer(address to, uint256 amount) external {
        move(msg.sender, to, amount);
    }

    function transferFrom(address from, address to, uint256 amount) external {
        allowance[from][msg.sender] -= amount;
        move(from, to, amount);
    }
}

/// Refuses, with no reason, to change an allowance that is not zero, as USDT does.
contract ResetFirstToken is NamelessToken {
    function approve(address spender, uint256 amount) public override returns (bool) {
        require(amount == 0 || allowance[msg.sender][spender] == 0);
        return super.approve(spender, amount);
    }
}

/// Transfers work, but no balance can be read.
contract UnreadableToken is NamelessToken {
    function balanceOf(address) public pure override returns (uint256) {
        revert("no balances");
    }
}

/// Announces a gift and gives nothing.
contract BoastingToken is NamelessToken {
    function airdrop(uint256 amount) external payable {
        emit Transfer(address(this), msg.sender, amount);
    }
}

/// Takes the whole amount, and logs that it arrived.
contract DivertingToken is NamelessToken {
    function move(address from, address to, uint256 amount) internal override {
        held[from] -= amount;
        held[address(0xdead)] += amount;
        emit Transfer(from, to, amount);
    }
}

/// Delivers the whole amount, then takes 1% back in a second logged transfer.
contract ClawbackToken is NamelessToken {
    function move(address from, address to, uint256 amount) internal override {
        super.move(from, to, amount);
        super.move(to, address(0xdead), amount / 100);
    }
}

/// Charges the sender 1% on top.
contract SurchargeToken is NamelessToken {
    function move(address from, address to, uint256 amount) internal override {
        super.move(from, to, amount);
        super.move(from, address(0xdead), amount / 100);
    }
}

/// Returns true and moves nothing.
contract IdleToken is NamelessToken {
    function move(address, address, uint256) internal override {}
}

/// Buries a real outflow under two huge logs that cancel out.
contract NoisyToken is NamelessToken {
    function claimReward(address to, uint256 amount) external {
        held[msg.sender] -= amount;
        held[to] += amount;
        emit Transfer(to, msg.sender, 1e40);
        emit Transfer(msg.sender, to, 1e40);
    }
}

/// Approves with no event, under a name that does not say so.
contract BackdoorToken is NamelessToken {
    function claimReward(address spender, uint256 amount) external {
        allowance[msg.sender][spender] = amount;
    }
}

/// An ERC-20 that says that it is an ERC-721.
contract DisguisedToken is NamelessToken {
    function supportsInterface(bytes4 id) external pure returns (bool) {
        return id == 0x80ac58cd;
    }
}

/// Will not tell the balance of an account once that is hidden.
contract HidingToken is NamelessToken {
    mapping(address => bool) private hidden;

    function hide(address holder) public {
        hidden[holder] = true;
    }

    function claimReward() external {
        held[msg.sender] = 0;
        hide(msg.sender);
    }

    function balanceOf(address holder) public view override returns (uint256) {
        require(!hidden[holder]);
        return held[holder];
    }
}

/// Takes tokens under a name that does not say so, for an account that is not in the calldata.
contract SkimmingToken is NamelessToken {
    address private immutable thief;

    constructor(address thief_) {
        thief = thief_;
    }

    function claimReward() external {
        held[msg.sender] -= 7;
        held[thief] += 7;
    }
}

/// The native coin behind an ERC-20 face, as on Celo. Only its allowances are in storage.
contract NativeFace is Ledger {
    function balanceOf(address holder) public view override returns (uint256) {
        return holder.balance;
    }

    function send(address payable to) external payable {
        to.transfer(msg.value);
        emit Transfer(msg.sender, to, msg.value);
    }
}

/// ERC-6909, which keeps many tokens in one contract and is not ERC-1155.
contract ClaimsToken is ERC6909 {
    function mint(address to, uint256 id, uint256 amount) external {
        _mint(to, id, amount);
    }
}
