use lockgate_core::Amount;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const A: &str = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed";

fn list(text: &str) -> Result<List, String> {
    read(text.replace('@', A).as_bytes(), None)
}

/// Each row's amount, or its fault.
fn amounts_of(typed: &[&str], mark: Option<DecimalMark>) -> Vec<String> {
    let rows: String = typed.iter().map(|amount| format!("{A};{amount}\n")).collect();
    let List { entries, faults, .. } = read(format!("to;amount\n{rows}").as_bytes(), mark).unwrap();
    let read = entries.iter().map(|entry| (entry.line, entry.quantity.to_string()));
    let all =
        BTreeMap::from_iter(read.chain(faults.0.into_iter().map(|one| (one.line, one.message))));
    all.into_values().collect()
}

#[test]
fn an_amount_with_two_readings_is_read_only_where_the_file_or_the_option_settles_it() {
    assert_eq!(amounts_of(&["1,250", "2,5", "0,75"], None), ["1.25", "2.5", "0.75"]);
    assert_eq!(amounts_of(&["1.250", "0.125", "1,000,000"], None), ["1.25", "0.125", "1000000"]);
    for slip in
        [&["1,000", "2.5"][..], &["1.125", "0,5", "2,5"], &["1,500", "12,50"], &["1.500", "0.5"]]
    {
        assert!(amounts_of(slip, None)[0].contains("does not settle"), "{slip:?}");
    }
    assert_eq!(amounts_of(&["1.250"], Some(DecimalMark::Comma)), ["1250"]);
    for unsettled in [&["1,000"][..], &["1.000", "7", "1 000"], &["1.250", "2.5", "2,5"]] {
        assert!(amounts_of(unsettled, None)[0].contains("does not settle"), "{unsettled:?}");
    }
    assert!(amounts_of(&["2.5"], Some(DecimalMark::Comma))[0].contains("--decimal"));
}

#[test]
fn a_row_that_could_be_misread_is_named_by_its_line() {
    for (row, cause) in [
        ("@,1E+3,a,", "exponent"),
        ("@,-1,a,", "negative"),
        ("@,$5,a,", "not a plain number"),
        ("@,\"1,00,000\",a,", "not a plain number"),
        ("@,,a,", "is empty"),
        ("@,1,500.25,a,", "split at its comma"),
        ("@,1,000", "split at its comma"),
        ("@,1,a,x,y", "more cells"),
        ("@,1,a,\"thanks\n@,2,b,", "not closed"),
        ("0x5aaeb6053F3E94C9b9A09f33669435E7Ef1BeAed,1,a,", "checksum"),
        ("5.17E+47,1,a,", "into the number"),
        (",1,a,", "to: is empty"),
        ("@,1,FIRST,", "on line 3 too"),
        ("@,1,2027-01,", "begin it with a word"),
        ("@,1,MAR-01,", "begin it with a word"),
        ("@,1,01. Okt,", "begin it with a word"),
        ("@,1,007,", "begin it with a word"),
        ("@,1,1.23457E+11,", "begin it with a word"),
        ("@,1,=A1,", "begin it with a word"),
    ] {
        let read = list(&format!("\nto,amount,reference,note\n@,1,first,\"two\nlines\"\n\n{row}"))
            .unwrap();
        let [fault] = &read.faults.0[..] else { panic!("{row}: {:?}", read.faults) };
        assert!(fault.line == 6 && fault.message.contains(cause), "{row}: {fault:?}");
        assert_eq!(read.entries.len(), 1, "{row}");
    }
}

#[test]
fn a_file_that_is_no_list_says_why() {
    let too_long = format!("to,amount\n{}", "@,1\n".repeat(ROWS + 1));
    for (text, cause) in [
        ("@,1", "no header"),
        ("to,amount (USDC)\n@,1", "no header"),
        ("to,Amount ($)\n@,1", "no header"),
        ("to,amount", "1 to 5000 rows"),
        (&too_long, "1 to 5000 rows"),
        ("payee,wallet,amount\nAnn,@,1", "mean the same"),
        ("@,1\nto,amount\n@,2", "line 1, above its header"),
        ("PK\u{3}\u{4}\0\0", "is not text"),
    ] {
        assert!(list(text).unwrap_err().contains(cause), "{cause}");
    }
    assert_eq!(
        list("to,amount,Paid in token\n@,1,USDC").unwrap().doubtful["asset"],
        "Paid in token"
    );
}

#[test]
fn what_may_be_a_payment_or_a_column_is_not_passed_over() {
    let read = list("ann,0.1\nPayroll,March\nto,amount,note,Memo/Tag,Our reference,Unit\n@,1,500")
        .unwrap();
    assert_eq!(read.above, [(1, "ann".to_owned())]);
    assert_eq!(Vec::from_iter(read.doubtful.into_keys()), ["asset", "memo", "reference"]);
    assert!(read.faults.0[0].message.contains("split at its comma"));
    let doubtful = |headings: &str| {
        Vec::from_iter(list(&format!("{headings}\n@,1")).unwrap().doubtful.into_keys())
    };
    assert_eq!(doubtful("to,Qty,Amount ($)"), ["amount"]);
    assert_eq!(
        doubtful("to,Qty,TotalAmount,PayoutCurrency,Blockchain"),
        ["amount", "asset", "chain"]
    );
    assert_eq!(doubtful("to,amount,ERP Reference,Home mobile,Admin team"), ["reference"]);
    assert_eq!(doubtful("to,amount,CommunityToken,ContactPreference"), ["asset"]);
    for split in ["1.500,00", "1.234,56", "1.234.567,89"] {
        let read = list(&format!("to,amount,note\n@,{split}\n@,0.5")).unwrap();
        assert!(read.faults.0[0].message.contains("split at its comma"), "{split}");
    }
    assert_eq!(list("to,amount,note,ref\n@,0.5,7,12-ACME").unwrap().faults.0, []);
    assert_eq!(doubtful("to,amount,Amount ($),Contact preference,Community"), [""; 0]);
    assert_eq!(list("to,amount\n@,1.500\n@,0.5").unwrap().entries[0].quantity.to_string(), "1.5");
}

/// `cents` with groups of thousands, as a spreadsheet shows it.
fn formatted(cents: u64, decimal: &str, thousands: &str) -> String {
    let whole = (cents / 100).to_string();
    let groups = whole.as_bytes().rchunks(3).rev().map(|group| str::from_utf8(group).unwrap());
    format!("{}{decimal}{:02}", Vec::from_iter(groups).join(thousands), cents % 100)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn however_a_list_is_saved_it_gives_the_same_payments(
        rows in prop::collection::vec((any::<[u8; 20]>(), 1..u64::MAX, 0..19_u32, "[a-zé€,;\t\"]{0,9}", 0..3_usize), 1..9),
        separator in prop::sample::select(&SEPARATORS[..]),
        marks in prop::sample::select(&[(".", ""), (".", ","), (",", "."), (",", "\u{a0}"), (".", "'")][..]),
        headings in prop::sample::select(&[["to", "amount"], [" Wallet Address", "AMOUNT "], ["pay_to", "Value"]][..]),
        title in prop::sample::select(&["", "sep=;\n", "Payroll, March\n\n"][..]),
        ending in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
        (encoding, quotes_all) in (0..5, any::<bool>()),
    ) {
        let row = |cells: [&str; 5]| {
            let cells = order.iter().map(|place: &usize| cells[*place]).map(|cell| {
                let needs_quotes = quotes_all || cell.contains(['"', char::from(separator)]);
                if needs_quotes { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.to_owned() }
            });
            Vec::from_iter(cells).join(&char::from(separator).to_string()) + "\n"
        };
        let mut text = title.to_owned() + &row([headings[0], headings[1], "Ref", "memo", "Team"]);
        let mut expected = vec![];
        for (number, (to, cents, shift, memo, gap)) in rows.iter().enumerate() {
            let (to, cents, name) = (Address::Evm(to.into()), cents / 10_u64.pow(*shift), format!("n°{number}"));
            text += &["".to_owned(), "\n".to_owned(), row([""; 5])][*gap];
            expected.push(Entry {
                line: text.matches('\n').count() + 1,
                to: Payee::Address(to),
                quantity: Amount::from(cents).in_units(2).parse().unwrap(),
                asset: None,
                reference: name.parse().ok(),
                memo: Some(memo.trim().to_owned()).filter(|memo| !memo.is_empty()),
                chain: None,
            });
            text += &row([&to.to_string(), &formatted(cents, marks.0, marks.1), &name, memo, "Sales"]);
        }
        let text = text.replace('\n', ending);
        let marked = format!("\u{feff}{text}");
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => marked.into_bytes(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            3 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
        };
        let list = read(&bytes, None).unwrap();
        prop_assert_eq!((list.faults, list.entries, list.ignored), (Faults::default(), expected, vec!["Team".to_owned()]));
    }

    #[test]
    fn an_amount_keeps_its_digits_and_no_row_goes_unmentioned(typed in prop::collection::vec("[0-9.,' e+-]{1,9}", 1..5)) {
        let typed = Vec::from_iter(typed.iter().map(String::as_str));
        let read = amounts_of(&typed, None);
        prop_assert_eq!(read.len(), typed.len());
        let digits = |text: &str| text.replace(['.', ',', '\'', ' '], "").trim_matches('0').to_owned();
        for (typed, read) in typed.iter().zip(&read).filter(|(_, read)| !read.starts_with("amount:")) {
            prop_assert_eq!(digits(typed), digits(read));
        }
    }
}
