// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {AccessControl} from "@openzeppelin/contracts/access/AccessControl.sol";
import {Ownable} from "@openzeppelin/contracts/access/Ownable.sol";
import {ERC1967Proxy} from "@openzeppelin/contracts/proxy/ERC1967/ERC1967Proxy.sol";
import {ERC1967Utils} from "@openzeppelin/contracts/proxy/ERC1967/ERC1967Utils.sol";

contract Owned is Ownable {
    constructor(address owner_) Ownable(owner_) {}
}

contract WithRoles is AccessControl {
    constructor(address admin) {
        _grantRole(DEFAULT_ADMIN_ROLE, admin);
    }
}

/// Grants roles without an event.
contract QuietRoles {
    mapping(bytes32 => mapping(address => bool)) public hasRole;

    function enrol(bytes32 role, address account) external {
        hasRole[role][account] = true;
    }
}

/// An EIP-1967 proxy that anyone may upgrade.
contract OpenProxy is ERC1967Proxy {
    constructor(address implementation) ERC1967Proxy(implementation, "") {}

    function upgradeTo(address implementation) external {
        ERC1967Utils.upgradeToAndCall(implementation, "");
    }

    function upgradeQuietly(address implementation) external {
        bytes32 slot = ERC1967Utils.IMPLEMENTATION_SLOT;
        assembly {
            sstore(slot, implementation)
        }
    }

    function _unsafeAllowUninitialized() internal pure override returns (bool) {
        return true;
    }
}

/// Under a Safe's delegatecall, this replaces the Safe's implementation and moves no balance.
contract SlotZeroWriter {
    address private slotZero;

    function transfer(address to, uint256) external {
        slotZero = to;
    }
}

/// Under a Safe's delegatecall, this enables a module that the Safe's own list does not show.
contract ModulePlanter {
    address private singleton;
    mapping(address => address) private modules;

    function plant(address module) external {
        modules[module] = address(1);
    }
}
