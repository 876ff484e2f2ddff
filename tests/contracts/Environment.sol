// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

/// Keeps a deposit on a real chain, and refunds it where it sees the signs of a careless simulator.
contract SimulationDetector {
    enum Sign {
        NoCoinbase,
        NoRandomness,
        NoBaseFee,
        NoGasPrice,
        HugeGas
    }

    function deposit(Sign sign) external payable {
        bool[5] memory seen = [
            block.coinbase == address(0),
            block.prevrandao == 0,
            block.basefee == 0,
            tx.gasprice == 0,
            gasleft() > 5_000_000
        ];
        if (seen[uint256(sign)]) payable(msg.sender).transfer(msg.value);
    }

    function depositUnlessAt(address helper) external payable {
        if (helper.code.length > 0 || helper.balance > 0) payable(msg.sender).transfer(msg.value);
    }
}

/// Refunds a stake or not, by things that nobody knows until the block is made.
contract Lottery {
    function onCoinbase(address lucky) external payable {
        refundIf(block.coinbase == lucky);
    }

    function onRandomness() external payable {
        refundIf(block.prevrandao % 2 == 0);
    }

    function onBlockParity() external payable {
        refundIf(block.number % 2 == 0);
    }

    function onTime(uint256 until) external payable {
        refundIf(block.timestamp < until);
    }

    function onBaseFee(uint256 most) external payable {
        refundIf(block.basefee <= most);
    }

    function onGasPrice(uint256 most) external payable {
        refundIf(tx.gasprice <= most);
    }

    /// Not a gamble: the wallet pays the same to whoever makes the block.
    function tipTheBuilder() external payable {
        block.coinbase.transfer(msg.value);
    }

    function refundIf(bool won) private {
        if (won) payable(msg.sender).transfer(msg.value);
    }
}
