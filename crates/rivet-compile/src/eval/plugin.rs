//! Requests to plugins: calls of their functions, and the hooks of their resource types.

use rivet_catalog::{
    Attributes, Data,
    plugin::{Answer, Fault, Objection, Plugin, PluginType, Request},
};
use rivet_diagnostic::{Diagnostic, Span, harmless};

use super::{Error, Evaluator, Outcome, call::Arguments, violated};
use crate::{
    functions,
    ir::{PluginFunction, ResourceBlock},
    required::told,
    value::{Marks, Value},
};

/// The code of a plugin's fault. It ends the compile, or each later request could hang in turn.
pub(super) const FAILED: &str = "plugin-failed";

/// What a request costs of the budget, about as much as it takes in time.
const STEPS: u64 = 200;

/// `value` as the function's parameter at `index` takes it.
pub(crate) fn plugin_argument(
    function: &PluginFunction,
    index: usize,
    value: &Value,
) -> Result<Data, Diagnostic> {
    let parameter = &function.definition.parameters[index];
    value.clone().into_data().and_then(|data| parameter.r#type.admit(data)).map_err(|problem| {
        let message = format!("argument {} of `{}` {problem}", index + 1, function.qualified);
        Diagnostic::error("invalid-argument", message)
    })
}

impl<'p> Evaluator<'p> {
    pub(super) fn call_plugin(
        &mut self,
        function: &PluginFunction,
        arguments: &Arguments<'_>,
    ) -> Outcome {
        let (mut marks, mut data) = (Marks::NONE, Vec::with_capacity(arguments.values.len()));
        for (index, value) in arguments.values.iter().enumerate() {
            self.budget.bytes(value.weight())?;
            marks |= value.deep_marks();
            let admitted = plugin_argument(function, index, value);
            data.push(admitted.map_err(|wrong| wrong.at(arguments.expr(index).span.clone()))?);
        }
        let (plugin, name) = (&*function.plugin, &function.name);
        let request = Request::Call { function: name, arguments: &data };
        let result = self.ask(plugin, &request, marks.has(Marks::SENSITIVE))?.map_err(|it| {
            arguments.fault(functions::Fault::Call(harmless(&it.message).into_owned()))
        })?;
        let result = (function.definition.returns.admit(result)).map_err(|problem| {
            broken(plugin, format!("gave a result of `{name}` that {problem}"))
        })?;
        let result = Value::from(&result);
        self.budget.bytes(result.weight())?;
        // Like a decoder, it can turn any text into a `/`.
        self.built(result.marked(marks.of_decoded()))
    }

    /// Lets the plugin of a declaration's type rewrite it. `from_facts` follows what changes.
    pub(super) fn normalize(
        &mut self,
        block: &ResourceBlock,
        header: &Span,
        attributes: &mut Attributes,
        from_facts: &mut [u32; 2],
    ) -> Outcome<()> {
        let schema = block.schema;
        let Some(kind) = schema.plugin.filter(|it| it.definition.normalize) else { return Ok(()) };
        schema.check(attributes).map_err(|violation| violated(violation, block, header))?;
        let (plugin, sensitive) = (self.plugin_of(kind), attributes.any_sensitive());
        let request = Request::Normalize(kind.subject(attributes, false));
        let answer = (self.ask(plugin, &request, sensitive)?)
            .map_err(|objection| objected(objection, block, header, sensitive))?;

        let wrong = |what: &str| broken(plugin, format!("normalized a `{}` {what}", schema.name));
        let Data::Map(values) = answer else { return Err(wrong("to what is not a map")) };
        if values.keys().any(|name| schema.position(name).is_none()) {
            return Err(wrong("to an attribute that it does not define"));
        }
        let had_facts = from_facts[0] != 0;
        for (position, attribute) in schema.attributes.iter().enumerate() {
            let value = values.get(attribute.name).filter(|value| **value != Data::Null);
            if value == attributes.get(position) {
                continue;
            }
            let Some(value) = value else {
                attributes.remove(position);
                continue;
            };
            self.budget.bytes(self.built(Value::from(value))?.weight())?;
            (attributes.set(position, value.clone()))
                .map_err(|problem| wrong(&format!("wrongly: `{}` {problem}", attribute.name)))?;
            // The new value may have come from any of the old ones.
            if sensitive && attribute.content {
                attributes.mark_sensitive(position);
            }
            from_facts.iter_mut().for_each(|it| *it |= u32::from(had_facts) << position);
        }
        schema.check(attributes).map_err(|it| wrong(&format!("wrongly: {}", it.message)))
    }

    /// Asks the plugin of a merged resource's type whether it is valid, and reports what it says.
    pub(crate) fn validate(
        &mut self,
        block: &ResourceBlock,
        header: &Span,
        scope: u32,
        attributes: &Attributes,
    ) {
        let Some(kind) = block.schema.plugin.filter(|it| it.definition.validate) else { return };
        let sensitive = attributes.any_sensitive();
        let request = Request::Validate(kind.subject(attributes, false));
        let error = match self.ask(self.plugin_of(kind), &request, sensitive) {
            Ok(Ok(Data::Null)) => return,
            Ok(Ok(_)) => broken(self.plugin_of(kind), "answered `validate` with more than null"),
            // A declaration that needs a host may have what the plugin misses.
            Ok(Err(Objection { attribute, .. }))
                if self.incomplete
                    && !self.has_host()
                    && attribute.as_ref().and_then(|name| attributes.named(name)).is_none() =>
            {
                return;
            }
            Ok(Err(objection)) => objected(objection, block, header, sensitive).into(),
            Err(error) => error,
        };
        self.fail(error, scope, header);
    }

    fn plugin_of(&self, kind: &PluginType) -> &'p dyn Plugin {
        &**self.site.required().plugin(&kind.plugin).expect("its types come from a required plugin")
    }

    fn ask(&mut self, plugin: &dyn Plugin, request: &Request<'_>, secret: bool) -> Outcome<Answer> {
        if self.spent {
            return Err(Error::Poisoned);
        }
        self.budget.steps(STEPS)?;
        let answer = self.budget.wait(|| plugin.ask(request, secret))?;
        answer.map_err(|fault| Error::Fatal(told(FAILED, fault, secret)))
    }
}

/// The plugin's answer goes against its own definition.
fn broken(plugin: &dyn Plugin, what: impl std::fmt::Display) -> Error {
    Error::Fatal(told(FAILED, Fault::new(&plugin.definition().name, what), false))
}

/// A hook's objection, placed at its attribute if `block` has it and at `header` otherwise.
fn objected(it: Objection, block: &ResourceBlock, header: &Span, sensitive: bool) -> Diagnostic {
    let expr = it.attribute.and_then(|name| block.attribute(block.schema.position(&name)?));
    let hidden = "an attribute is sensitive, so the reason is not shown";
    let reason = harmless(if sensitive { hidden } else { &it.message });
    Diagnostic::error(
        "invalid-value",
        format!("this `{}` is not valid: {reason}", block.schema.name),
    )
    .at(expr.map_or(header, |expr| &expr.span).clone())
}
