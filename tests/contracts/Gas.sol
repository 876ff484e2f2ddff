// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

/// Calls that need a higher gas limit than the gas that they use. Each refunds its value only if
/// all of its work was done.
contract GasTraps {
    mapping(uint256 => uint256) private slots;

    /// Each level can pass on only 63/64 of its gas.
    function descend(uint256 depth, address payable caller) external payable {
        if (depth == 0) {
            fill(1000, 5);
            caller.transfer(msg.value);
        } else {
            this.descend{value: msg.value}(depth - 1, caller);
        }
    }

    function fill(uint256 first, uint256 count) public {
        for (uint256 slot = first; slot < first + count; slot++) {
            slots[slot] = 1;
        }
    }

    /// The storage refund comes only after the gas was needed.
    function clear(uint256 first, uint256 count) external payable {
        for (uint256 slot = first; slot < first + count; slot++) {
            delete slots[slot];
        }
        payable(msg.sender).transfer(msg.value);
    }

    /// With too little gas this still succeeds, and keeps the value.
    function tryCostly(uint256 count) external payable {
        try this.fill(2000, count) {
            payable(msg.sender).transfer(msg.value);
        } catch {}
    }

    /// The inner call asks for far more gas than it uses, as bridges and relayers do.
    function tryWithReserve(uint256 reserve) external payable {
        try this.needs(reserve) {
            payable(msg.sender).transfer(msg.value);
        } catch {}
    }

    function needs(uint256 reserve) external view {
        require(gasleft() > reserve);
    }

    function swallow(bytes calldata) external payable {
        payable(msg.sender).transfer(msg.value);
    }
}
