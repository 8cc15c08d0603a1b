//! Refuses to bring back an object that the state has already, where one of the two copies is deposed.

use foldhash::{HashMap, HashSet};

use crate::addr::{Mode, Name, plan_name};
use crate::error::{Error, ErrorKind};
use crate::hint::Next;
use crate::state::{State, telling_id};
use crate::text::printable;

/// An object's type and id, with its ARN if it has one. It is never shown.
#[derive(PartialEq, Eq, Hash)]
struct Mark<'a> {
    kind: &'a Name,
    id: String,
    arn: Option<String>,
}

/// One object, under the name that a plan gives it.
struct Named {
    name: String,
    is_deposed: bool,
}

/// An error for each of the `arrivals` from `old` that Terraform would destroy, or that would destroy an object of `now`.
pub fn deposed_twins(now: &State, old: &State, arrivals: &State) -> Vec<Error> {
    let has_deposed = |state: &State| state.objects().iter().any(|it| it.deposed.is_some());
    if !has_deposed(now) && !has_deposed(arrivals) {
        return Vec::new();
    }
    let instances = arrivals.instances().iter();
    let kinds: HashSet<&Name> = instances.map(|it| &it.address.resource.kind).collect();
    let [held, held_then, arriving] = [now, old, arrivals].map(|state| by_mark(state, &kinds));
    let mut pairs = Vec::new();
    for (mark, objects) in &arriving {
        // An id that several objects had then does not single one out.
        if held_then.get(mark).is_some_and(|alike| alike.len() > 1) {
            continue;
        }
        for object in objects {
            let mut twins = held.get(mark).into_iter().flatten();
            if let Some(twin) = twins.find(|twin| twin.is_deposed || object.is_deposed) {
                pairs.push((&object.name, &twin.name));
            }
        }
    }
    pairs.sort();
    let refusal = |(object, twin): (&String, &String)| {
        let why = format!(
            "cannot bring back {object}: it is in the state already, as {twin}, and Terraform destroys a deposed object"
        );
        ErrorKind::Conflict.because(printable(&why)).suggest(
            "to have it back at its old address, first forget the other copy",
            Next::rm(twin),
        )
    };
    pairs.into_iter().map(refusal).collect()
}

/// The managed objects of these types that have an id, current and deposed alike.
fn by_mark<'a>(state: &'a State, kinds: &HashSet<&Name>) -> HashMap<Mark<'a>, Vec<Named>> {
    let mut objects: HashMap<Mark, Vec<Named>> = HashMap::default();
    for instance in state.instances() {
        let (address, kind) = (&instance.address, &instance.address.resource.kind);
        if address.resource.mode != Mode::Managed || !kinds.contains(kind) {
            continue;
        }
        for object in &state.objects()[instance.objects.clone()] {
            let attributes = state.attributes_of(object);
            let Some(id) = telling_id(&attributes.values).map(str::to_owned) else {
                continue;
            };
            let arn = attributes.values["arn"].as_str().map(str::to_owned);
            let name = plan_name(address, object.deposed.as_deref());
            let is_deposed = object.deposed.is_some();
            let alike = objects.entry(Mark { kind, id, arn }).or_default();
            alike.push(Named { name, is_deposed });
        }
    }
    objects
}
