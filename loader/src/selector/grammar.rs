//! The syntax of `ONEAPI_DEVICE_SELECTOR`.
//!
//! ```text
//! selector = term { ";" term }
//! term     = [ "!" ] ( "*" | name ) ":" pattern { "," pattern }
//! pattern  = ( "*" | "cpu" | "gpu" | "fpga" | number ) [ "." part [ "." part ] ]
//! part     = "*" | number
//! ```

use ur_api::ur::DeviceType;

/// One pattern of a term, with what the term says of it.
#[derive(Debug, PartialEq)]
pub struct Filter {
    pub discards: bool,
    /// A backend or an adapter; `None` for any.
    pub name: Option<String>,
    pub root: Root,
    /// The sub-device, then the sub-sub-device; `None` for all.
    pub parts: Vec<Option<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Root {
    Any,
    Kind(DeviceType),
    Number(usize),
}

/// The filters in the order written. Where none accepts anything, `*:*` is implied.
pub fn parse(selector: &str, names: &[&str]) -> Result<Vec<Filter>, String> {
    let mut filters = Vec::new();
    let terms = selector.split(';').map(str::trim);
    for term in terms.filter(|term| !term.is_empty()) {
        let parsed = parse_term(&term.to_lowercase(), names);
        filters.extend(parsed.map_err(|cause| format!("in `{term}`, {cause}"))?);
    }
    if filters.iter().all(|filter| filter.discards) {
        filters.extend(parse_term("*:*", names)?);
    }
    Ok(filters)
}

fn parse_term(term: &str, names: &[&str]) -> Result<Vec<Filter>, String> {
    let (discards, term) = term
        .strip_prefix('!')
        .map_or((false, term), |rest| (true, rest));
    let (name, patterns) = term
        .split_once(':')
        .ok_or("the form must be BACKEND:DEVICES")?;
    let name = match name.trim() {
        "*" => None,
        name if names.contains(&name) => Some(name.to_owned()),
        name => return Err(format!("`{name}` is none of *, {}", names.join(", "))),
    };
    let filter = |pattern: &str| {
        let (root, parts) = parse_pattern(pattern.trim())?;
        let name = name.clone();
        Ok(Filter {
            discards,
            name,
            root,
            parts,
        })
    };
    patterns.split(',').map(filter).collect()
}

fn parse_pattern(pattern: &str) -> Result<(Root, Vec<Option<usize>>), String> {
    let mut steps = pattern.split('.');
    let root = match steps.next().unwrap_or_default() {
        "*" => Root::Any,
        "cpu" => Root::Kind(DeviceType::CPU),
        "gpu" => Root::Kind(DeviceType::GPU),
        "fpga" => Root::Kind(DeviceType::FPGA),
        other => Root::Number(number(other, "*, cpu, gpu, fpga or a number")?),
    };
    let mut parts = Vec::new();
    for step in steps {
        let after_wildcard = parts.last().map_or(root == Root::Any, Option::is_none);
        parts.push(match step {
            _ if parts.len() == 2 => return Err(format!("`{pattern}` has more than two dots")),
            "*" => None,
            _ if after_wildcard => return Err("only `*` may follow `*.`".into()),
            _ => Some(number(step, "* or a number")?),
        });
    }
    Ok((root, parts))
}

fn number(text: &str, wanted: &str) -> Result<usize, String> {
    text.parse()
        .map_err(|_| format!("`{text}` stands where {wanted} should"))
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::TestRunner;

    use super::*;

    const NAMES: &[&str] = &["cuda", "opencl"];

    #[test]
    fn case_spaces_and_a_final_semicolon_change_nothing() {
        let clean = parse("cuda:gpu,0.1;!*:cpu", NAMES).unwrap();
        assert_eq!(parse(" CUDA : Gpu, 0.1 ; !*:CPU;\r", NAMES).unwrap(), clean);
    }

    #[test]
    fn a_fault_is_named() {
        for (selector, cause) in [
            ("cuda", "BACKEND:DEVICES"),
            (":0", "`` is none of"),
            (
                "*:*;cdua:0",
                "in `cdua:0`, `cdua` is none of *, cuda, opencl",
            ),
            ("*:", "`` stands"),
            ("*:0,,2", "`` stands"),
            ("*:tpu", "`tpu` stands"),
            ("*:-1", "`-1` stands"),
            ("*:0.gpu", "`gpu` stands where * or a number"),
            ("*:0.1.2.3", "two dots"),
            ("*:*.0", "only `*`"),
            ("*:0.*.1", "only `*`"),
            ("*:99999999999999999999", "stands"),
        ] {
            let message = parse(selector, NAMES).unwrap_err();
            assert!(message.contains(cause), "{selector}: {message}");
        }
    }

    #[test]
    fn any_text_is_refused_or_accepts_something() {
        let selectors = r"(!?(cuda|\*|é|):?(gpu|\*|0|7|)(\.(\*|1|)){0,3}[,; ]?){0,3}";
        let property = |selector: String| {
            if let Ok(filters) = parse(&selector, NAMES) {
                assert!(filters.iter().any(|filter| !filter.discards));
                assert!(filters.iter().all(|filter| filter.parts.len() <= 2));
            }
            Ok(())
        };
        TestRunner::deterministic()
            .run(&selectors, property)
            .unwrap();
    }

    #[test]
    fn a_fuzzed_selector_is_refused_with_its_term_or_means_the_same_in_capitals() {
        let samples = [
            "cuda:gpu,0.1;!*:cpu",
            "opencl:*.*.*",
            " !cuda : 12.3.4 , fpga ;",
        ];
        ferrule_fuzz::fuzz(&samples, |bytes| {
            let selector = String::from_utf8_lossy(bytes);
            let parsed = parse(&selector, NAMES);
            match &parsed {
                Ok(_) => assert_eq!(parse(&selector.to_ascii_uppercase(), NAMES), parsed),
                Err(message) => {
                    let is_named = |term: &str| message.contains(&format!("`{}`", term.trim()));
                    assert!(selector.split(';').any(is_named), "{message}");
                }
            }
            parsed.is_ok()
        });
    }
}
