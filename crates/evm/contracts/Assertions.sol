// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.28;

/// A wallet calls `begin` first and `end` last in a batch, with the same terms. `end` reverts, and the batch with it,
/// unless every bound holds. The contract has no owner, no storage and no funds.
///
/// The terms are 8 bytes that name the batch, a deadline of 8 bytes (0 for none), and then each bound:
///
///     rule (1 byte) | size (1) | asset (20) | expected (32, signed) | slack (32) | question (size bytes)
///
/// The question is put to the asset, and the first word of its answer is the value. For the coin the asset is zero,
/// and the question is an address.
///
/// Any change of this file's code changes its address.
/// @custom:runtime
/// @custom:onchain
contract Assertions {
    /// The value changes by at least `expected - slack`.
    uint256 private constant FLOOR = 0;
    /// The same, less what is left of the last FLOOR's gain: when the wallet pays less, its payees may get that much less.
    uint256 private constant SHARE = 1;
    /// The value changes by at most `expected + slack`.
    uint256 private constant CEILING = 2;
    /// The value ends at `expected + slack` or below.
    uint256 private constant CAP = 3;
    // Under any other rule the value ends at exactly `expected`.

    uint256 private constant HEADER = 16;
    uint256 private constant QUESTION = 86;

    error OutOfBounds(address asset);
    error Unreadable(address asset);
    error PastDeadline();
    error OutOfOrder();

    /// Works once in a transaction for one caller and one set of terms, so nothing can take the values anew.
    function begin(bytes calldata terms) external {
        uint256 slot = slotOf(terms);
        if (load(slot) != 0) revert OutOfOrder();
        store(slot, 1);
        uint256 deadline = uint64(word(terms, 8) >> 192);
        if (deadline != 0 && block.timestamp >= deadline) revert PastDeadline();
        unchecked {
            for (uint256 at = HEADER; at < terms.length; ) {
                (uint256 rule, uint256 size, address asset) = head(terms, at);
                if (rule < CAP) store(slot + at, ask(asset, terms[at + QUESTION:at + QUESTION + size]));
                at += QUESTION + size;
            }
        }
    }

    function end(bytes calldata terms) external view {
        uint256 slot = slotOf(terms);
        if (load(slot) == 0) revert OutOfOrder();
        (uint256 at, int256 saved) = (HEADER, 0);
        while (at < terms.length) {
            (uint256 rule, uint256 size, address asset) = head(terms, at);
            uint256 next;
            int256 change;
            unchecked {
                next = at + QUESTION + size;
                // Nothing was stored for a value that counts as it ends.
                change = signed(ask(asset, terms[at + QUESTION:next]), asset) - signed(load(slot + at), asset);
            }
            int256 over = change - int256(word(terms, at + 22));
            int256 slack = signed(word(terms, at + 54), asset);
            if (rule == FLOOR) saved = over > 0 ? over : int256(0);
            if (rule == SHARE && over < -slack) {
                saved += over + slack;
                if (saved >= 0) over = 0;
            }
            bool holds = rule <= SHARE ? over >= -slack : rule <= CAP ? over <= slack : over == 0;
            if (!holds) revert OutOfBounds(asset);
            at = next;
        }
    }

    /// A token that the batch itself creates has no code at first, and nobody holds any of it.
    function ask(address asset, bytes calldata question) private view returns (uint256 value) {
        if (asset == address(0)) return address(bytes20(question)).balance;
        bool isAnswered;
        assembly ("memory-safe") {
            let copy := mload(0x40)
            calldatacopy(copy, question.offset, question.length)
            isAnswered := staticcall(gas(), asset, copy, question.length, 0, 32)
            isAnswered := and(isAnswered, gt(returndatasize(), 31))
            value := mload(0)
        }
        if (isAnswered) return value;
        if (asset.code.length != 0) revert Unreadable(asset);
        return 0;
    }

    /// No honest balance is this large, and no bound allows an allowance that is.
    function signed(uint256 value, address asset) private pure returns (int256) {
        if (int256(value) < 0) revert OutOfBounds(asset);
        return int256(value);
    }

    function head(bytes calldata terms, uint256 at) private pure returns (uint256 rule, uint256 size, address asset) {
        uint256 first = word(terms, at);
        return (first >> 248, uint8(first >> 240), address(uint160(first >> 80)));
    }

    function word(bytes calldata terms, uint256 at) private pure returns (uint256 value) {
        assembly { value := calldataload(add(terms.offset, at)) }
    }

    function slotOf(bytes calldata terms) private view returns (uint256) {
        return uint256(keccak256(abi.encodePacked(msg.sender, terms)));
    }

    function load(uint256 slot) private view returns (uint256 value) {
        assembly { value := tload(slot) }
    }

    function store(uint256 slot, uint256 value) private {
        assembly { tstore(slot, value) }
    }
}
