//! Type constraints, and the conversion of a value to one.

use std::sync::Arc;

use rivet_diagnostic::closest;

use crate::{
    budget::{Budget, Limit},
    functions::{self, Fault},
    value::{Kind, Map, Marks, Origin, Value},
};

#[derive(Default)]
pub(crate) enum Type {
    #[default]
    Any,
    String,
    Number,
    Bool,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    /// Sorted by name.
    Object(Vec<Field>),
}

pub(crate) struct Field {
    pub(crate) name: Arc<str>,
    pub(crate) constraint: Type,
    /// What an `optional` field is when it is missing or null.
    pub(crate) default: Option<Value>,
}

pub(crate) enum Mismatch {
    Wrong {
        /// The way into the value, such as `.sites[2]`. It shows no key of a sensitive map.
        path: String,
        problem: String,
        help: Option<String>,
        /// Of the value that is wrong, or else of the nearest around it that has one.
        origin: Origin,
    },
    Limit(Limit),
}

impl From<Limit> for Mismatch {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<String> for Mismatch {
    fn from(problem: String) -> Self {
        Self::Wrong { path: String::new(), problem, help: None, origin: Origin::NONE }
    }
}

impl Mismatch {
    pub(crate) fn origin(&self) -> Origin {
        match self {
            Self::Wrong { origin, .. } => *origin,
            Self::Limit(_) => Origin::NONE,
        }
    }

    fn within(mut self, value: &Value, hidden: bool) -> Self {
        if let Self::Wrong { origin: origin @ Origin::NONE, .. } = &mut self
            && !hidden
        {
            *origin = value.origin();
        }
        self
    }

    fn under(mut self, step: impl FnOnce() -> String) -> Self {
        if let Self::Wrong { path, .. } = &mut self {
            path.insert_str(0, &step());
        }
        self
    }
}

impl Type {
    /// `value` as this type. Null has every type.
    pub(crate) fn convert(&self, value: &Value, budget: &mut Budget) -> Result<Value, Mismatch> {
        self.convert_within(value, false, budget)
    }

    fn convert_within(
        &self,
        value: &Value,
        hidden: bool,
        budget: &mut Budget,
    ) -> Result<Value, Mismatch> {
        let hidden = hidden || value.marks.has(Marks::SENSITIVE);
        self.convert_kind(value, hidden, budget).map_err(|it| it.within(value, hidden))
    }

    fn convert_kind(
        &self,
        value: &Value,
        hidden: bool,
        budget: &mut Budget,
    ) -> Result<Value, Mismatch> {
        let converted: Value = match (self, &value.kind) {
            (Self::Any, _) | (_, Kind::Null) | (Self::String, Kind::String(_)) => {
                return Ok(value.clone());
            }
            (Self::List(item), Kind::List(_)) | (Self::Map(item), Kind::Map(_))
                if matches!(**item, Self::Any) =>
            {
                return Ok(value.clone());
            }
            (Self::String, _) => value.to_shared_text()?.into(),
            (Self::Number, _) => value.to_number()?.into(),
            (Self::Bool, _) => value.to_bool()?.into(),
            (Self::List(item), _) => {
                convert_items(value, std::iter::repeat(&**item), hidden, budget)?
            }
            (Self::Set(item), _) => {
                as_set(convert_items(value, std::iter::repeat(&**item), hidden, budget)?, budget)?
            }
            (Self::Tuple(items), _) if value.to_list()?.len() == items.len() => {
                convert_items(value, items.iter(), hidden, budget)?
            }
            (Self::Tuple(items), _) => {
                return Err(format!("must be a list of exactly {} elements", items.len()).into());
            }
            (Self::Map(item), _) => {
                let map = value.to_map()?;
                budget.elements(map.len() as u64)?;
                let members = map.iter().map(|(key, member)| {
                    let step =
                        || if hidden { "[(sensitive)]".into() } else { format!("[{key:?}]") };
                    Ok((
                        key.clone(),
                        item.convert_within(member, hidden, budget).map_err(|it| it.under(step))?,
                    ))
                });
                Map::from_sorted(members.collect::<Result<_, Mismatch>>()?).into()
            }
            (Self::Object(fields), _) => convert_object(value.to_map()?, fields, hidden, budget)?,
        };
        Ok(converted.marked(value.marks).standing_for(value))
    }
}

fn convert_items<'a>(
    value: &Value,
    types: impl Iterator<Item = &'a Type>,
    hidden: bool,
    budget: &mut Budget,
) -> Result<Value, Mismatch> {
    let list = value.to_list()?;
    budget.elements(list.len() as u64)?;
    let items = list.iter().zip(types).enumerate().map(|(index, (item, constraint))| {
        constraint
            .convert_within(item, hidden, budget)
            .map_err(|it| it.under(|| format!("[{index}]")))
    });
    Ok(items.collect::<Result<Vec<_>, _>>()?.into())
}

fn as_set(list: Value, budget: &mut Budget) -> Result<Value, Mismatch> {
    let toset = functions::named("toset").expect("`toset` is a built-in function");
    budget.scan(list.weight())?;
    let marks = list.deep_marks();
    match (toset.call)(budget, &[list]) {
        Ok(set) => Ok(set.marked(marks)),
        Err(Fault::Limit(limit)) => Err(limit.into()),
        Err(_) => Err(String::from("must have elements of one type to be a set").into()),
    }
}

fn convert_object(
    map: &Map,
    fields: &[Field],
    hidden: bool,
    budget: &mut Budget,
) -> Result<Value, Mismatch> {
    budget.elements((fields.len() + map.len()) as u64)?;
    if let Some((key, member)) =
        map.iter().find(|(key, _)| fields.binary_search_by(|field| field.name.cmp(key)).is_err())
    {
        let names = || fields.iter().map(|field| &*field.name);
        // Each instance of a module may make this mistake, and search for its near miss.
        budget.steps(names().map(|name| 4 + name.len().pow(2) as u64 / 16).sum())?;
        let listed = || {
            format!(
                "its keys are {}",
                names().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
            )
        };
        let near =
            closest(key, names()).filter(|_| !hidden).map(|near| format!("did you mean `{near}`?"));
        let problem = if hidden {
            "has an unknown key".into()
        } else {
            format!("has the unknown key `{key}`")
        };
        return Err(Mismatch::Wrong {
            path: String::new(),
            problem,
            help: near.or_else(|| Some(listed())),
            origin: if hidden { Origin::NONE } else { member.origin() },
        });
    }
    let members = fields.iter().map(|field| {
        let member = match (map.get(&field.name), &field.default) {
            (None, Some(default)) => default.clone(),
            (Some(given), Some(default)) if given.is_null() => default.clone(),
            (Some(given), _) => field
                .constraint
                .convert_within(given, hidden, budget)
                .map_err(|it| it.under(|| format!(".{}", field.name)))?,
            (None, None) => return Err(format!("lacks the key `{}`", field.name).into()),
        };
        Ok((field.name.clone(), member))
    });
    Ok(Map::from_sorted(members.collect::<Result<_, Mismatch>>()?).into())
}
