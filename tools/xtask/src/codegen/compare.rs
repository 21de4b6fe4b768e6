//! Finds where another release's headers differ from 2026.2's, and fails on what no rule covers.

use anyhow::{Result, ensure};

use super::header::{Enum, Header, Type, Variable};
use super::releases::{Release, Rule};

pub fn check(release: &Release, theirs: &Header, ours: &Header) -> Result<()> {
    let problems = problems(release, theirs, ours);
    ensure!(
        problems.is_empty(),
        "oneAPI {} does not fit the rules in releases.rs:\n  {}",
        release.name,
        problems.join("\n  ")
    );
    Ok(())
}

/// The enumerators of `theirs` that have another value in `ours`, with both values.
pub fn renumbered(theirs: &Enum, ours: &Header) -> Vec<(u32, u32)> {
    let pair = |(name, value): &(String, u32)| Some((*value, ours.enumerator(name)?));
    let pairs = theirs.enumerators.iter().filter_map(pair);
    pairs.filter(|(theirs, ours)| theirs != ours).collect()
}

/// Something that another release has, and that 2026.2 lacks or has otherwise.
enum Difference<'a> {
    Function(&'a str),
    NewType(&'a str),
    ChangedType(&'a str),
    Renumbered(&'a str),
    Enumerator(&'a str),
}

fn problems(release: &Release, theirs: &Header, ours: &Header) -> Vec<String> {
    let differences = differences(theirs, ours);
    let unruled = differences
        .iter()
        .filter(|difference| !release.rules().any(|rule| covers(rule, difference)))
        .map(|difference| match difference {
            Difference::Function(name) => format!("{name} is new, or has another signature"),
            Difference::NewType(name) | Difference::Enumerator(name) => format!("{name} is new"),
            Difference::ChangedType(name) => format!("{name} is laid out otherwise"),
            Difference::Renumbered(name) => format!("{name} has other values"),
        });
    let idle = release.rules().filter_map(|rule| {
        let (name, applies) = match *rule {
            // The headers show neither a gap nor a change in a call's meaning.
            Rule::Call(name, _) | Rule::GapBefore(name) => {
                (name, theirs.slots().any(|slot| slot.function == name))
            }
            Rule::Type(name) | Rule::Renumbered(name, _) | Rule::Harmless(name) => {
                (name, differences.iter().any(|found| covers(rule, found)))
            }
        };
        (!applies).then(|| format!("the rule for {name} applies to nothing"))
    });
    unruled.chain(idle).collect()
}

fn covers(rule: &Rule, difference: &Difference) -> bool {
    match (rule, difference) {
        (Rule::Call(ruled, _), Difference::Function(name))
        | (Rule::Type(ruled), Difference::NewType(name))
        | (Rule::Renumbered(ruled, _), Difference::Renumbered(name)) => ruled == name,
        (Rule::Harmless(prefix), Difference::Enumerator(name)) => name.starts_with(prefix),
        _ => false,
    }
}

fn differences<'a>(theirs: &'a Header, ours: &Header) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    for slot in theirs.slots() {
        let name = slot.function.as_str();
        let signature = |header: &Header| types(&header.function(name).parameters);
        let is_ours = ours.slots().any(|slot| slot.function == name);
        if !is_ours || signature(theirs) != signature(ours) {
            found.push(Difference::Function(name));
        }
    }
    let our_types = definitions(ours);
    for (name, definition) in definitions(theirs) {
        match our_types.iter().find(|(ours, _)| *ours == name) {
            None => found.push(Difference::NewType(name)),
            Some((_, ours)) if *ours != definition => found.push(Difference::ChangedType(name)),
            Some(_) => {}
        }
    }
    for owner in &theirs.enums {
        if !ours.enums.iter().any(|ours| ours.name == owner.name) {
            found.push(Difference::NewType(&owner.name));
            continue;
        }
        if !renumbered(owner, ours).is_empty() {
            found.push(Difference::Renumbered(&owner.name));
        }
        let names = owner.enumerators.iter().map(|(name, _)| name.as_str());
        let new = names.filter(|name| ours.enumerator(name).is_none());
        found.extend(new.map(Difference::Enumerator));
    }
    found
}

/// Each type but the enumerations, with what it is made of.
fn definitions(header: &Header) -> Vec<(&str, Vec<Variable>)> {
    let records = (header.records.iter()).map(|record| (&record.name, record.fields.clone()));
    let callbacks = (header.callbacks.iter()).map(|it| (&it.name, it.parameters.clone()));
    let aliases = (header.aliases.iter()).map(|alias| (&alias.name, vec![alias.clone()]));
    let handles = header.handles.iter().map(|name| (name, Vec::new()));
    let all = records.chain(callbacks).chain(aliases).chain(handles);
    all.map(|(name, parts)| (name.as_str(), parts)).collect()
}

fn types(parameters: &[Variable]) -> Vec<Type> {
    let types = parameters.iter().map(|parameter| parameter.ty.clone());
    types.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OURS: &str = "typedef enum ur_info_t { UR_INFO_A = 0, UR_INFO_B = 1, \
        UR_INFO_FORCE_UINT32 = 9 } ur_info_t; \
        typedef struct ur_desc_t { uint32_t size; } ur_desc_t; \
        ur_result_t urMemGet(uint32_t count);";

    fn problems_after(old: &str, new: &str, rules: &'static [&'static [Rule]]) -> Vec<String> {
        let header = |text: &str| Header::parse(text, || Ok(vec!["urMemGet".into()])).unwrap();
        let (name, wheel) = ("2099.0", "2099.0.0");
        let release = Release { name, wheel, rules };
        problems(&release, &header(&OURS.replace(old, new)), &header(OURS))
    }

    #[test]
    fn a_difference_fails_until_it_has_a_rule() {
        let cases: [(_, _, _, &[&[Rule]]); 4] = [
            (
                "uint32_t count",
                "size_t count",
                "urMemGet is new, or has another signature",
                &[&[Rule::Call("urMemGet", "get")]],
            ),
            (
                "B = 1",
                "B = 2",
                "ur_info_t has other values",
                &[&[Rule::Renumbered("ur_info_t", "INFO")]],
            ),
            (
                "INFO_B",
                "INFO_C",
                "UR_INFO_C is new",
                &[&[Rule::Harmless("UR_INFO_C")]],
            ),
            (
                "ur_desc_t",
                "ur_next_t",
                "ur_next_t is new",
                &[&[Rule::Type("ur_next_t")]],
            ),
        ];
        for (old, new, problem, rules) in cases {
            assert_eq!(problems_after(old, new, &[]), [problem]);
            assert_eq!(problems_after(old, new, rules), [""; 0]);
        }
    }

    #[test]
    fn no_rule_excuses_a_shared_structure_that_has_changed() {
        let problems = problems_after(
            "uint32_t size",
            "size_t size",
            &[&[Rule::Type("ur_desc_t")]],
        );
        let expected = [
            "ur_desc_t is laid out otherwise",
            "the rule for ur_desc_t applies to nothing",
        ];
        assert_eq!(problems, expected);
    }
}
