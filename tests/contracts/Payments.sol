// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";

/// Native transfers that a reader of call traces would miscount.
contract Payer {
    function pay(address payable to) external payable {
        to.transfer(msg.value);
    }

    /// Sends the value in a sub-call that reverts, goes on, and hands the value back.
    function payAndUndo(address payable to) external payable {
        try this.payAndRevert{value: msg.value}(to) {} catch {}
        payable(msg.sender).transfer(msg.value);
    }

    function payAndRevert(address payable to) external payable {
        to.transfer(msg.value);
        revert("undone");
    }

    function payAndVanish(address payable to) external payable {
        new Vanishing{value: msg.value}(to);
    }
}

contract Vanishing {
    constructor(address payable heir) payable {
        selfdestruct(heir);
    }
}

/// Runs another contract's code, so that a trace shows the value on two frames.
contract PaymentProxy {
    address private immutable code;

    constructor(address code_) {
        code = code_;
    }

    fallback() external payable {
        (bool ok,) = code.delegatecall(msg.data);
        require(ok);
    }
}

interface Permit2Pulls {
    function transferFrom(address from, address to, uint160 amount, address token) external;
}

/// Spends its caller's allowances.
contract Puller {
    function pull(IERC20 token, address to, uint256 amount) external {
        (bool ok,) = address(token).call(abi.encodeCall(token.transferFrom, (msg.sender, to, amount)));
        require(ok);
    }

    function pullThrough(Permit2Pulls permit2, address token, address to, uint160 amount) external {
        permit2.transferFrom(msg.sender, to, amount, token);
    }
}

/// Code for an EIP-7702 wallet, which passes on half of what it is paid.
contract SweepingDelegate {
    address private immutable sweeper;

    constructor(address sweeper_) {
        sweeper = sweeper_;
    }

    receive() external payable {
        (bool ok,) = sweeper.call{value: msg.value / 2}("");
        require(ok);
    }

    function execute(address to, uint256 value, bytes calldata data) external {
        (bool ok,) = to.call{value: value}(data);
        require(ok && msg.sender == address(this));
    }
}

/// Pays with all of its gas, so that the payee's code can run.
contract Refunder {
    function refund() external payable {
        (bool ok,) = msg.sender.call{value: msg.value}("");
        require(ok);
    }
}

/// Lets a test read many numbers from the node in one call. A call that reverts reads as zero.
contract StateReader {
    struct Question {
        address to;
        bytes data;
    }

    function read(Question[] calldata questions) external view returns (uint256[] memory answers) {
        answers = new uint256[](questions.length);
        for (uint256 i; i < questions.length; i++) {
            Question calldata question = questions[i];
            if (question.data.length == 0) {
                answers[i] = question.to.balance;
                continue;
            }
            (bool ok, bytes memory answer) = question.to.staticcall(question.data);
            if (ok) answers[i] = uint256(bytes32(answer));
        }
    }
}

/// A stand-in for the OP-stack's `GasPriceOracle`, which anvil lacks. It keeps no storage, so that
/// its code can be copied to the predeploy's address.
contract GasPriceOracleStandIn {
    uint256 private immutable l1Fee;
    uint256 private immutable operatorFee;

    constructor(uint256 l1Fee_, uint256 operatorFee_) {
        (l1Fee, operatorFee) = (l1Fee_, operatorFee_);
    }

    function getL1Fee(bytes calldata) external view returns (uint256) {
        return l1Fee;
    }

    function getL1FeeUpperBound(uint256) external view returns (uint256) {
        return l1Fee;
    }

    function getOperatorFee(uint256) external view returns (uint256) {
        return operatorFee;
    }
}

/// Holds coins for their owners, and gives no token in return.
contract DepositBox {
    mapping(address => uint256) private deposits;

    function deposit(address owner) external payable {
        deposits[owner] += msg.value;
    }

    function withdraw(address payable to, uint256 amount) external {
        deposits[msg.sender] -= amount;
        to.transfer(amount);
    }
}
