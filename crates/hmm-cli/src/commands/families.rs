//! `hmm families`

use std::sync::Arc;

use anyhow::Result;
use hmm_core::emission::{Family, Schema};
use serde_json::json;

use crate::Context;
use crate::console::print_line;
use crate::tables::table;

pub fn run(context: &Context) -> Result<()> {
    let parameters = |family: &Arc<dyn Family>| -> Vec<_> {
        family.shapes(1, &Schema::default()).iter().map(|shape| shape.name).collect()
    };
    if context.json {
        let entry = |family| json!({"name": Family::name(Arc::as_ref(family)), "parameters": parameters(family), "about": family.about()});
        return print_line(json!({"families": context.families.iter().map(entry).collect::<Vec<_>>()}));
    }
    let rows = context
        .families
        .iter()
        .map(|family| vec![family.name().into(), parameters(family).join(", "), family.about().into()]);
    print_line(table(["family", "parameters", "for"], rows, 3))
}
