//! Evaluation of operators.

use hcl_edit::expr::{BinaryOperator as Binary, UnaryOperator as Unary};
use rivet_diagnostic::Span;

use super::{Evaluator, Frame, Outcome, error::raise};
use crate::{
    ir::Expr,
    value::{Number, Value},
};

impl Evaluator<'_> {
    pub(super) fn unary(&mut self, operator: Unary, operand: &Expr, frame: Frame<'_>) -> Outcome {
        let value = self.eval(operand, frame)?;
        let result: Value = match operator {
            Unary::Neg => (-self.number(&value, operand)?).into(),
            Unary::Not => (!self.truth(&value, operand)?).into(),
        };
        Ok(result.marked(value.deep_marks()))
    }

    pub(super) fn binary(
        &mut self,
        operator: Binary,
        [left_expr, right_expr]: &[Expr; 2],
        frame: Frame<'_>,
        span: &Span,
    ) -> Outcome {
        let left = self.eval(left_expr, frame)?;
        if matches!(operator, Binary::And | Binary::Or)
            && self.truth(&left, left_expr)? == (operator == Binary::Or)
        {
            return Ok(Value::from(operator == Binary::Or).marked(left.marks.of_choice()));
        }
        let right = self.eval(right_expr, frame)?;
        let result: Value = match operator {
            Binary::And | Binary::Or => self.truth(&right, right_expr)?.into(),
            Binary::Eq | Binary::NotEq => {
                self.budget.scan(left.weight().min(right.weight()))?;
                ((left == right) == (operator == Binary::Eq)).into()
            }
            _ => {
                let (a, b) = (self.number(&left, left_expr)?, self.number(&right, right_expr)?);
                let zero = matches!(operator, Binary::Div | Binary::Mod) && b == Number::Int(0);
                arithmetic(operator, a, b).ok_or_else(|| match zero {
                    true => raise("arithmetic", "division by zero", &right_expr.span),
                    false => raise("arithmetic", "the result is too large for a number", span),
                })?
            }
        };
        Ok(result.marked(left.deep_marks() | right.deep_marks()))
    }

    fn number(&mut self, value: &Value, operand: &Expr) -> Outcome<Number> {
        self.budget.scan(value.as_str().map_or(0, |text| text.len() as u64))?;
        value.to_number().map_err(self.unfit(value, "this operand", &operand.span))
    }

    fn truth(&self, value: &Value, operand: &Expr) -> Outcome<bool> {
        value.to_bool().map_err(self.unfit(value, "this operand", &operand.span))
    }
}

fn arithmetic(operator: Binary, a: Number, b: Number) -> Option<Value> {
    Some(match operator {
        Binary::Plus => a.checked_add(b)?.into(),
        Binary::Minus => a.checked_sub(b)?.into(),
        Binary::Mul => a.checked_mul(b)?.into(),
        Binary::Div => a.checked_div(b)?.into(),
        Binary::Mod => a.checked_rem(b)?.into(),
        Binary::Less => (a < b).into(),
        Binary::LessEq => (a <= b).into(),
        Binary::Greater => (a > b).into(),
        Binary::GreaterEq => (a >= b).into(),
        Binary::Eq | Binary::NotEq | Binary::And | Binary::Or => return None,
    })
}
