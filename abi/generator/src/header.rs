//! Writes `mpi.h` for the standard ABI.

use crate::Table;
use crate::calls::{Direction, Form, Parameter};
use crate::roles::{HANDLES, Shape, TOOL_HANDLES};
use crate::values::{Kind, Section};

pub fn generate(table: &Table) -> String {
    let handles =
        HANDLES.iter().map(|(_, name, _)| format!("typedef struct MPI_ABI_{} *{name};\n", &name[4..]));
    let tools = TOOL_HANDLES.iter().map(|name| format!("typedef struct MPI_T_{name}_t *MPI_T_{name};\n"));
    let callbacks = table.callbacks.iter().flat_map(|callback| callback.forms());
    let callbacks = callbacks.map(|form| format!("typedef {};\n", prototype(form, "")));
    let functions =
        table.forms().map(|form| format!("{};\n{};\n", prototype(form, ""), prototype(form, "P")));
    include_str!("mpi.h.in")
        .replace("@HANDLES@\n", &handles.chain(tools).collect::<String>())
        .replace("@CONSTANTS@\n", &table.sections.iter().map(constants).collect::<Vec<_>>().join("\n"))
        .replace("@CALLBACKS@\n", &callbacks.collect::<String>())
        .replace("@FUNCTIONS@\n", &functions.collect::<String>())
}

fn constants(section: &Section) -> String {
    if let Some(name) = section.role.strip_prefix("t_") {
        let members = section.rows.iter().map(|row| format!("    MPI_{} = {}", row.name, row.standard()));
        let members = members.collect::<Vec<_>>().join(",\n");
        return format!("typedef enum MPI_T_{name} {{\n{members}\n}} MPI_T_{name};\n");
    }
    let handle = HANDLES.iter().find(|handle| handle.0 == section.role);
    let definitions = section.rows.iter().map(|row| {
        let value = match (section.kind, handle, row.standard()) {
            (Kind::Aliases, _, other) => format!("MPI_{other}"),
            (Kind::Pointers, _, value) => format!("(({}) {value})", row.remark()),
            (_, Some((_, c_type, _)), value) => format!("(({c_type}) {value})"),
            (Kind::Numbers, _, value) if !row.remark().is_empty() => format!("(({}) {value})", row.remark()),
            (_, _, value) if value.starts_with('-') => format!("({value})"),
            (_, _, value) => value.into(),
        };
        format!("#define MPI_{} {value}\n", row.name)
    });
    definitions.collect()
}

fn prototype(form: Form, prefix: &str) -> String {
    let mut parameters: Vec<_> =
        form.c_parameters().map(|parameter| declaration(parameter, form.wide)).collect();
    if form.function.variadic {
        parameters.push("...".into());
    } else if parameters.is_empty() {
        parameters.push("void".into());
    }
    let returns = form.function.returns.as_ref().map_or("int", |role| role.c_type(form.wide));
    format!("{returns} {prefix}{}({})", form.name(), parameters.join(", "))
}

fn declaration(parameter: &Parameter, wide: bool) -> String {
    let Parameter { name, role, .. } = parameter;
    let c_type = role.c_type(wide);
    let stem = if c_type.ends_with('*') { c_type.into() } else { format!("{c_type} ") };
    let is_input = parameter.direction == Direction::In;
    let constness = if is_input { "const " } else { "" };
    match role.shape {
        Shape::Buffer => format!("{constness}{stem}{name}"),
        Shape::Address | Shape::Callback | Shape::Implied => format!("{stem}{name}"),
        Shape::String | Shape::Status => format!("{constness}{stem}*{name}"),
        _ if role.name == "triplet" => format!("{stem}{name}[][3]"),
        // GCC warns when a sentinel such as MPI_UNWEIGHTED is passed for a parameter with brackets.
        _ if role.name == "weight" => format!("{constness}{stem}*{name}"),
        _ if parameter.length.is_some() => format!("{constness}{stem}{name}[]"),
        _ if is_input => format!("{stem}{name}"),
        _ => format!("{stem}*{name}"),
    }
}
