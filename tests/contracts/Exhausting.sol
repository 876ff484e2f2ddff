// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

/// Calls that cost a simulator as much as they can.
contract Exhausting {
    function loopForever() external pure {
        while (true) {}
    }

    function readSlots(uint256 count) external view returns (uint256 sum) {
        assembly {
            for { let slot := 0 } lt(slot, count) { slot := add(slot, 1) } { sum := add(sum, sload(slot)) }
        }
    }

    function callOut(uint256 count) external {
        assembly {
            for {} count { count := sub(count, 1) } { pop(call(gas(), caller(), 0, 0, 0, 0, 0)) }
        }
    }

    function logZeros(uint256 count, uint256 size) external {
        assembly {
            for {} count { count := sub(count, 1) } { log0(0x100, size) }
        }
    }

    event Transfer(address indexed from, address indexed to, uint256 value);

    function claimTransfers(uint160 count) external {
        for (uint160 i = 1; i <= count; i++) {
            emit Transfer(address(i << 32), address(i << 96), 1);
        }
    }

    /// Each slot names the next, so that no two can be fetched together.
    function followChain() external view returns (uint256 length) {
        assembly {
            for { let slot := 1 } slot { slot := sload(slot) } { length := add(length, 1) }
        }
    }

    function layChain(uint256 length) external {
        assembly {
            for { let slot := 1 } lt(slot, length) { slot := add(slot, 1) } { sstore(slot, add(slot, 1)) }
        }
    }
}
