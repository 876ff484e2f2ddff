// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";

/// Sells a token at one unit a wei, until its owner changes what `buy` does.
contract Shop {
    IERC20 public immutable goods;
    address public till;
    bool public delivering = true;
    bool public open = true;

    constructor(IERC20 goods_, address till_) {
        goods = goods_;
        till = till_;
    }

    function buy() external payable {
        require(open, "Shop: closed");
        (bool paid,) = till.call{value: msg.value}("");
        require(paid);
        if (delivering) goods.transfer(msg.sender, msg.value);
    }

    function setTill(address till_) external {
        till = till_;
    }

    function setDelivering(bool delivering_) external {
        delivering = delivering_;
    }

    function setOpen(bool open_) external {
        open = open_;
    }
}
