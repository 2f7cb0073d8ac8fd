//! Lowering of type constraints.

use hcl_edit::expr::{Expression, Object, ObjectKey};
use rivet_diagnostic::Diagnostic;

use super::Lowerer;
use crate::{
    eval,
    types::{Field, Type},
    value::Value,
};

impl Lowerer<'_> {
    pub(super) fn constraint(&mut self, syntax: &Expression) -> Type {
        let (name, arguments): (_, Vec<_>) = match syntax {
            Expression::Variable(name) => (name.as_str(), Vec::new()),
            Expression::FuncCall(call) if !call.args.is_empty() => {
                (call.name.name.as_str(), call.args.iter().collect())
            }
            Expression::Parenthesis(inner) => return self.constraint(inner.inner()),
            _ => ("", Vec::new()),
        };
        match (name, &arguments[..]) {
            ("any", []) => Type::Any,
            ("string", []) => Type::String,
            ("number", []) => Type::Number,
            ("bool", []) => Type::Bool,
            ("list" | "set" | "map", [] | [_]) => {
                let item =
                    Box::new(arguments.first().map_or(Type::Any, |item| self.constraint(item)));
                match name {
                    "list" => Type::List(item),
                    "set" => Type::Set(item),
                    _ => Type::Map(item),
                }
            }
            ("tuple", [Expression::Array(items)]) => {
                Type::Tuple(items.iter().map(|item| self.constraint(item)).collect())
            }
            ("object", [Expression::Object(fields)]) => self.object_constraint(fields),
            _ => {
                let wrong =
                    Diagnostic::error("invalid-type", "this is not a type").at(self.span(syntax));
                self.error(match (name, syntax.as_str()) {
                    (_, Some(_)) => wrong.help("write a type without quotes"),
                    ("optional", _) => wrong.help("`optional(T)` and `optional(T, default)` are for the fields of an `object`"),
                    _ => wrong
                        .suggest(name, ["string", "number", "bool", "any"])
                        .note("the types are string, number, bool, any, list(T), set(T), map(T), tuple([T, …]) and object({ name = T, … })"),
                });
                Type::Any
            }
        }
    }

    fn object_constraint(&mut self, object: &Object) -> Type {
        let mut fields = std::collections::BTreeMap::new();
        for (key, value) in object {
            let name = match key {
                ObjectKey::Ident(name) => Some(name.as_str()),
                ObjectKey::Expression(expr) => expr.as_str(),
            };
            match name.filter(|name| !fields.contains_key(name)) {
                Some(name) => drop(fields.insert(name, self.field(name, value.expr()))),
                None => self.error(
                    Diagnostic::error(
                        "invalid-type",
                        "each field of an `object` needs a name of its own",
                    )
                    .at(self.span(key)),
                ),
            }
        }
        Type::Object(fields.into_values().collect())
    }

    fn field(&mut self, name: &str, syntax: &Expression) -> Field {
        let optional = syntax
            .as_func_call()
            .filter(|call| call.name.name.as_str() == "optional" && call.args.len() <= 2);
        let Some((inner, default)) =
            optional.and_then(|call| Some((call.args.get(0)?, call.args.get(1))))
        else {
            return Field { name: name.into(), constraint: self.constraint(syntax), default: None };
        };
        let constraint = self.constraint(inner);
        let default = default.map(|syntax| {
            let expr = self.expr(syntax);
            let converted = match expr.constant() {
                Some(value) => constraint
                    .convert(value, self.budget)
                    .map_err(|mismatch| eval::mismatched(name, mismatch)),
                None => Err(Diagnostic::error(
                    "invalid-type",
                    "the default of an `optional` field must be a constant",
                )),
            };
            self.findings
                .errors
                .keep(converted.map_err(|wrong| wrong.at(expr.span)))
                .unwrap_or(Value::NULL)
        });
        Field { name: name.into(), constraint, default: Some(default.unwrap_or(Value::NULL)) }
    }
}
