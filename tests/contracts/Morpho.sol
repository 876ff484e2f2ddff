// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

import {Morpho, MarketParams} from "@morpho-org/morpho-blue/src/Morpho.sol";
import {IrmMock} from "@morpho-org/morpho-blue/src/mocks/IrmMock.sol";
import {OracleMock} from "@morpho-org/morpho-blue/src/mocks/OracleMock.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {IERC4626} from "@openzeppelin/contracts/interfaces/IERC4626.sol";

contract MorphoBlue is Morpho(msg.sender) {}

contract MorphoRates is IrmMock {}

contract MorphoOracle is OracleMock {}

/// Borrows for its caller.
contract CashRaiser {
    /// Raises cash from vault shares, and the rest as a loan.
    function raise(IERC4626 vault, uint256 shares, Morpho lender, MarketParams calldata market, uint256 loan) external {
        vault.redeem(shares, msg.sender, msg.sender);
        lender.borrow(market, loan, 0, msg.sender, msg.sender);
    }

    /// Lends the loan out again, with one unit of the caller's.
    function relend(Morpho lender, MarketParams calldata from, MarketParams calldata to, uint256 loan) external {
        IERC20(to.loanToken).transferFrom(msg.sender, address(this), 1);
        lender.borrow(from, loan, 0, msg.sender, address(this));
        IERC20(to.loanToken).approve(address(lender), loan + 1);
        lender.supply(to, loan + 1, 0, msg.sender, "");
    }
}
