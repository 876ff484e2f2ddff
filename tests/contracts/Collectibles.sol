// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {ERC721} from "@openzeppelin/contracts/token/ERC721/ERC721.sol";
import {ERC1155} from "@openzeppelin/contracts/token/ERC1155/ERC1155.sol";

/// An ERC-721 whose mint is paid in an ERC-20.
contract PaidCollectible is ERC721("Collectible", "COL") {
    IERC20 public immutable currency;
    uint256 public immutable price;

    constructor(IERC20 currency_, uint256 price_) {
        (currency, price) = (currency_, price_);
    }

    function mint(uint256 id) external {
        currency.transferFrom(msg.sender, address(this), price);
        _mint(msg.sender, id);
    }
}

contract MultiToken is ERC1155("") {
    function mintBatch(address to, uint256[] calldata ids, uint256[] calldata amounts) external {
        _mintBatch(to, ids, amounts, "");
    }
}

/// An ERC-721 that moves and approves with no event, or with a false one.
contract SilentCollectible {
    event Transfer(address indexed from, address indexed to, uint256 indexed id);

    mapping(uint256 => address) public ownerOf;
    mapping(uint256 => address) public getApproved;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => bool)) public isApprovedForAll;

    function supportsInterface(bytes4 id) external pure returns (bool) {
        return id == 0x80ac58cd;
    }

    function mint(address to, uint256 id) public {
        ownerOf[id] = to;
        balanceOf[to]++;
    }

    function give(address to, uint256 id) public {
        balanceOf[ownerOf[id]]--;
        mint(to, id);
    }

    function giveAnother(address to, uint256 logged, uint256 id) external {
        give(to, id);
        emit Transfer(msg.sender, to, logged);
    }

    /// The id is not in the calldata.
    function giveFirst(address to) external {
        give(to, 1001);
    }

    function lend(address spender, uint256 id) external {
        getApproved[id] = spender;
    }

    function appoint(address operator) external {
        isApprovedForAll[msg.sender][operator] = true;
    }
}

/// An ERC-1155 that moves with no event.
contract SilentMultiToken {
    mapping(address => mapping(uint256 => uint256)) public balanceOf;

    function supportsInterface(bytes4 id) external pure returns (bool) {
        return id == 0xd9b67a26;
    }

    function mint(address to, uint256 id, uint256 amount) public {
        balanceOf[to][id] += amount;
    }

    function give(address to, uint256 id, uint256 amount) external {
        balanceOf[msg.sender][id] -= amount;
        mint(to, id, amount);
    }
}
