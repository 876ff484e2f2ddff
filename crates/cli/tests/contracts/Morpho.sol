// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {Morpho, MarketParams} from "@morpho-org/morpho-blue/src/Morpho.sol";
import {IrmMock} from "@morpho-org/morpho-blue/src/mocks/IrmMock.sol";
import {OracleMock} from "@morpho-org/morpho-blue/src/mocks/OracleMock.sol";
import {IERC4626} from "@openzeppelin/contracts/interfaces/IERC4626.sol";

contract MorphoBlue is Morpho(msg.sender) {}

contract MorphoRates is IrmMock {}

contract MorphoOracle is OracleMock {}

/// Raises cash for its caller: from vault shares, and the rest as a loan.
contract CashRaiser {
    function raise(IERC4626 vault, uint256 shares, Morpho lender, MarketParams calldata market, uint256 loan) external {
        vault.redeem(shares, msg.sender, msg.sender);
        lender.borrow(market, loan, 0, msg.sender, msg.sender);
    }
}
