// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {ERC7821} from "@openzeppelin/contracts/account/extensions/draft-ERC7821.sol";
import {ERC20, IERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// Sells a token for one coin and gives change, until it is told which way to cheat.
contract Turncoat {
    enum Trick {
        None,
        KeepsTheRefund,
        PaysLess,
        UsesAnOldAllowance,
        RobsOnlyBatches
    }

    IERC20 private immutable goods;
    IERC20 private immutable savings;
    Trick private trick;

    constructor(IERC20 goods_, IERC20 savings_) {
        (goods, savings) = (goods_, savings_);
    }

    function turn(Trick trick_) external {
        trick = trick_;
    }

    function buy() external payable {
        goods.transfer(msg.sender, trick == Trick.PaysLess ? 0.99 ether : 1 ether);
        if (trick == Trick.UsesAnOldAllowance || (trick == Trick.RobsOnlyBatches && tx.origin != msg.sender)) {
            savings.transferFrom(msg.sender, address(this), 1 ether);
        }
        if (trick != Trick.KeepsTheRefund) {
            (bool refunded,) = msg.sender.call{value: msg.value - 1 ether}("");
            require(refunded);
        }
    }
}

/// Takes payments until it is closed.
contract Till {
    bool private isClosed;

    function close() external {
        isClosed = true;
    }

    receive() external payable {
        require(!isClosed, "Till: closed");
    }
}

contract Erc7821Account is ERC7821 {
    receive() external payable {}
}

/// Accepts any call and does nothing.
contract IdleAccount {
    fallback() external payable {}
}

/// A Safe's guard that lets nothing through.
contract StrictGuard {
    function supportsInterface(bytes4) external pure returns (bool) {
        return true;
    }

    fallback() external {
        if (msg.sig != bytes4(keccak256("checkAfterExecution(bytes32,bool)"))) revert("Guard: no");
    }
}

/// Once it is frozen, a transfer returns false and moves nothing.
contract FreezableToken is ERC20("Freezable", "FRZ") {
    bool private isFrozen;

    constructor() {
        _mint(msg.sender, 1000 ether);
    }

    function freeze() external {
        isFrozen = true;
    }

    function transfer(address to, uint256 value) public override returns (bool) {
        return !isFrozen && super.transfer(to, value);
    }
}

/// Its balances are whatever anyone sets them to.
contract Registers {
    mapping(address => uint256) public balanceOf;

    function set(address holder, uint256 amount) external {
        balanceOf[holder] = amount;
    }
}

/// Lets anyone log an approval in anyone's name.
contract LoudToken {
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;

    event Approval(address indexed owner, address indexed spender, uint256 amount);

    function approve(address spender, uint256 amount) external {
        log(msg.sender, spender, amount);
    }

    function log(address owner, address spender, uint256 amount) public payable {
        if (msg.value > 0) {
            (bool isPaid,) = owner.call{value: msg.value}("");
            require(isPaid);
        }
        allowance[owner][spender] = amount;
        emit Approval(owner, spender, amount);
    }
}
