// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.20;

/// What `lockgate dev --smart` has its wallet delegate to. It batches and takes payments, and is for play money.
contract DevAccount {
    struct Call {
        address to;
        uint256 value;
        bytes data;
    }

    function executeBatch(Call[] calldata calls) external {
        require(msg.sender == address(this), "only the wallet itself");
        for (uint256 index = 0; index < calls.length; index++) {
            (bool succeeded, bytes memory output) = calls[index].to.call{value: calls[index].value}(calls[index].data);
            if (!succeeded) {
                assembly { revert(add(output, 32), mload(output)) }
            }
        }
    }

    receive() external payable {}

    /// Each of the hooks by which an NFT is received answers with its own selector.
    fallback(bytes calldata) external returns (bytes memory) {
        require(msg.sig == 0x150b7a02 || msg.sig == 0xf23a6e61 || msg.sig == 0xbc197c81);
        return abi.encode(msg.sig);
    }
}
