// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

contract Reverts {
    error TooDear(uint256 price, address seller);

    function withReason(string calldata reason) external pure {
        revert(reason);
    }

    function withPanic(uint256 divisor) external pure returns (uint256) {
        return 1 / divisor;
    }

    function withCustomError(uint256 price) external view {
        revert TooDear(price, address(this));
    }

    function withBytes(bytes memory data) external pure {
        assembly {
            revert(add(data, 32), mload(data))
        }
    }
}
