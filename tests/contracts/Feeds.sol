// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

/// Answers as another feed does, and says that its prices are in ether.
contract FeedInEther {
    string public constant description = "USDT / ETH";
    address private immutable feed;

    constructor(address feed_) {
        feed = feed_;
    }

    fallback(bytes calldata question) external returns (bytes memory answer) {
        (, answer) = feed.staticcall(question);
    }
}
