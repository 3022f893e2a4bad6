//! The marked block in the bytes of a hosts file.

use std::ops::Range;

const BEGIN: &str = "# BEGIN coracle hosts";
const END: &str = "# END coracle hosts";
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The bytes between the two markers' lines, if there is a block.
pub(super) fn find(file: &[u8]) -> Result<Option<Range<usize>>, String> {
    if file.contains(&0) || file.starts_with(b"\xFF\xFE") || file.starts_with(b"\xFE\xFF") {
        return Err("it is UTF-16 or not text, which resolvers do not read; save it as UTF-8".into());
    }
    let mut offset = if file.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    let (mut start, mut end) = (None, None);
    let damaged = |what: String| format!("{what}; leave one line `{BEGIN}` and then one line `{END}`, or neither");
    for (index, line) in file[offset..].split_inclusive(|byte| *byte == b'\n').enumerate() {
        let has = |marker: &str| line.windows(marker.len()).any(|part| part == marker.as_bytes());
        match (line.trim_ascii(), start, end) {
            (text, None, None) if text == BEGIN.as_bytes() => start = Some(offset + line.len()),
            (text, Some(_), None) if text == END.as_bytes() => end = Some(offset),
            _ if has(BEGIN) || has(END) => return Err(damaged(format!("line {} has a stray marker", index + 1))),
            _ => {}
        }
        offset += line.len();
    }
    match (start, end) {
        (Some(_), None) => Err(damaged("its block never ends".into())),
        _ => Ok(start.zip(end).map(|(start, end)| start..end)),
    }
}

/// `file` with exactly these lines in its block, which goes at the end if there is none yet.
pub(super) fn with_lines(file: &[u8], lines: &[String]) -> Result<Vec<u8>, String> {
    let block = find(file)?;
    let before = &file[..block.as_ref().map_or(file.len(), |block| block.start)];
    let last_break = before.iter().rposition(|byte| *byte == b'\n');
    let ending = if last_break.is_some_and(|at| before[..at].ends_with(b"\r")) { "\r\n" } else { "\n" };
    let body: String = lines.iter().flat_map(|line| [line, ending]).collect();
    Ok(match block {
        Some(block) => [before, body.as_bytes(), &file[block.end..]].concat(),
        None => {
            let is_mid_line = !(file.is_empty() || file == BYTE_ORDER_MARK || file.ends_with(b"\n"));
            let gap = if is_mid_line { ending } else { "" };
            [file, format!("{gap}{BEGIN}{ending}{body}{END}{ending}").as_bytes()].concat()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `<` and `>` stand for the markers.
    fn marked(text: &[u8]) -> Vec<u8> {
        let expand = |byte: &u8| match byte {
            b'<' => BEGIN.into(),
            b'>' => END.into(),
            _ => vec![*byte],
        };
        text.iter().flat_map(expand).collect()
    }

    #[test]
    fn every_byte_outside_the_block_stays() {
        let cases: [(&[u8], &[u8]); 9] = [
            (b"", b"<\nnew\n>\n"),
            (b"a\n", b"a\n<\nnew\n>\n"),
            (b"a", b"a\n<\nnew\n>\n"),
            (b"a\r\nb", b"a\r\nb\r\n<\r\nnew\r\n>\r\n"),
            (b"\xEF\xBB\xBF", b"\xEF\xBB\xBF<\nnew\n>\n"),
            (b"\xEF\xBB\xBF<\nold\n>", b"\xEF\xBB\xBF<\nnew\n>"),
            (b"# caf\xE9\n<\n>\n\n\xFF \t", b"# caf\xE9\n<\nnew\n>\n\n\xFF \t"),
            (b"a\n<\r\nold\r\nolder\n>\r\nb\n", b"a\n<\r\nnew\r\n>\r\nb\n"),
            (b" < \nold\n\t>\n", b" < \nnew\n\t>\n"),
        ];
        for (before, after) in cases {
            let lines = ["new".into()];
            assert_eq!(with_lines(&marked(before), &lines), Ok(marked(after)), "{}", before.escape_ascii());
            assert_eq!(with_lines(&marked(after), &lines), Ok(marked(after)));
        }
    }

    #[test]
    fn damaged_markers_and_utf16_are_refused() {
        for file in
            ["<", "<\na\n", ">\n", ">\n<\n", "<\n<\n>\n", "<\n>\n>\n", "<\n>\n<\n>\n", "<\n>a\n", "a <\n>\n", "a\0"]
        {
            assert!(with_lines(&marked(file.as_bytes()), &[]).is_err(), "{file:?}");
        }
    }
}
