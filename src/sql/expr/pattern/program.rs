//! Compiles a pattern into steps, each of which takes one row.

use std::collections::BTreeSet;

use sqlparser::ast::{
    Ident, MatchRecognizePattern as Pattern, MatchRecognizeSymbol, RepetitionQuantifier as Quantifier,
};
use sqlparser::tokenizer::Span;

use crate::sql::error::{Result, SqlError};
use crate::sql::parse::named;

/// Counted once quantifiers are spelt out.
const MAX_INSTRUCTIONS: usize = 2_000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Program {
    pub variables: Vec<String>,
    pub first: Choices,
    /// Each one's variable, and what can follow it.
    pub steps: Vec<(usize, Choices)>,
    /// Where the first variable is written.
    pub span: Span,
}

/// The steps that can come next, in order of preference, and whether the match can end instead. Those that rank
/// below ending are left out, since ending cannot fail.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Choices {
    pub steps: Vec<usize>,
    pub can_end: bool,
}

#[derive(Clone, Copy)]
enum Instruction {
    Step(usize),
    /// Go on at either, the first for choice.
    Fork([usize; 2]),
}

struct Compiler {
    program: Program,
    instructions: Vec<Instruction>,
}

impl Program {
    pub fn compile(pattern: &Pattern) -> Result<Program> {
        let program =
            Program { variables: Vec::new(), first: Choices::default(), steps: Vec::new(), span: Span::empty() };
        let mut compiler = Compiler { program, instructions: Vec::new() };
        compiler.emit(pattern).map_err(|error| error.or_at(compiler.program.span))?;
        compiler.program.first = compiler.choices(0);
        for (index, instruction) in compiler.instructions.iter().enumerate() {
            if let Instruction::Step(step) = instruction {
                compiler.program.steps[*step].1 = compiler.choices(index + 1);
            }
        }
        if compiler.program.first.can_end {
            return Err(SqlError::new(compiler.program.span, "this pattern matches no rows at all, at every row")
                .help("give it a variable that must match"));
        }
        Ok(compiler.program)
    }

    pub fn variable(&self, name: &Ident) -> Result<usize> {
        let found =
            named(self.variables.iter().enumerate(), &name.value, |(_, known)| known).first().map(|found| found.0);
        found.ok_or_else(|| {
            SqlError::unknown(name.span, "pattern variable", &name.value, self.variables.iter().map(|own| &**own))
        })
    }

    /// Whether a match can give `variable` one of its first `rows` rows.
    pub fn can_begin_with(&self, variable: usize, rows: usize) -> bool {
        let mut seen = BTreeSet::new();
        let mut latest = self.first.steps.clone();
        for _ in 0..rows {
            latest.retain(|&step| seen.insert(step));
            latest = latest.iter().flat_map(|&step| &self.steps[step].1.steps).copied().collect();
        }
        seen.iter().any(|&step| self.steps[step].0 == variable)
    }

    /// Whether all matches have the same steps, so that each is decided by its last row.
    pub fn is_straight(&self) -> bool {
        let all = self.steps.iter().map(|(_, next)| next).chain([&self.first]);
        all.into_iter().all(|next| next.steps.len() + usize::from(next.can_end) == 1)
    }
}

impl Compiler {
    fn push(&mut self, instruction: Instruction) -> Result<usize> {
        self.instructions.push(instruction);
        if self.instructions.len() <= MAX_INSTRUCTIONS {
            return Ok(self.instructions.len() - 1);
        }
        let message = format!("spelt out, this pattern has more than {MAX_INSTRUCTIONS} variables and branches");
        Err(SqlError::new(Span::empty(), message).help("write A+, and count its rows in DEFINE with COUNT(A.*)"))
    }

    /// A fork whose ways are filled in later.
    fn fork(&mut self) -> Result<usize> {
        self.push(Instruction::Fork([0; 2]))
    }

    fn emit(&mut self, pattern: &Pattern) -> Result<()> {
        match pattern {
            Pattern::Symbol(MatchRecognizeSymbol::Named(name)) => {
                let program = &mut self.program;
                let variable = program.variable(name).unwrap_or(program.variables.len());
                if variable == program.variables.len() {
                    program.variables.push(name.value.clone());
                }
                program.span = if program.steps.is_empty() { name.span } else { program.span };
                program.steps.push((variable, Choices::default()));
                self.push(Instruction::Step(self.program.steps.len() - 1)).map(drop)
            }
            Pattern::Group(inner) => self.emit(inner),
            Pattern::Concat(parts) => parts.iter().try_for_each(|part| self.emit(part)),
            Pattern::Alternation(ways) => self.alternation(ways),
            Pattern::Repetition(inner, Quantifier::Reluctant(quantifier)) => self.repetition(inner, quantifier, true),
            Pattern::Repetition(inner, quantifier) => self.repetition(inner, quantifier, false),
            _ => Err(SqlError::unsupported(Span::empty(), &format!("`{pattern}` in a pattern"))),
        }
    }

    fn alternation(&mut self, ways: &[Pattern]) -> Result<()> {
        let mut exits = Vec::new();
        for way in &ways[..ways.len() - 1] {
            let fork = self.fork()?;
            self.emit(way)?;
            exits.push(self.fork()?);
            self.instructions[fork] = Instruction::Fork([fork + 1, self.instructions.len()]);
        }
        self.emit(&ways[ways.len() - 1])?;
        let end = self.instructions.len();
        exits.into_iter().for_each(|exit| self.instructions[exit] = Instruction::Fork([end; 2]));
        Ok(())
    }

    fn repetition(&mut self, inner: &Pattern, quantifier: &Quantifier, is_reluctant: bool) -> Result<()> {
        let (least, most) = match *quantifier {
            Quantifier::ZeroOrMore | Quantifier::Reluctant(_) => (0, None),
            Quantifier::OneOrMore => (1, None),
            Quantifier::AtMostOne => (0, Some(1)),
            Quantifier::Exactly(count) => (count, Some(count)),
            Quantifier::AtLeast(least) => (least, None),
            Quantifier::AtMost(most) => (0, Some(most)),
            Quantifier::Range(least, most) => (least, Some(most)),
        };
        if most.is_some_and(|most| most < least.max(1)) {
            // This gives the error a place, should no variable have come yet.
            self.emit(inner)?;
            return Err(SqlError::new(Span::empty(), format!("the quantifier {quantifier} allows no repeat"))
                .help("its greatest count must be positive, and no less than its least"));
        }
        (0..least).try_for_each(|_| self.emit(inner))?;
        let mut forks = Vec::new();
        for _ in least..most.unwrap_or(least + 1) {
            forks.push(self.fork()?);
            self.emit(inner)?;
        }
        if most.is_none() {
            self.push(Instruction::Fork([forks[0]; 2]))?;
        }
        let end = self.instructions.len();
        for fork in forks {
            self.instructions[fork] = Instruction::Fork(if is_reluctant { [end, fork + 1] } else { [fork + 1, end] });
        }
        Ok(())
    }

    fn choices(&self, from: usize) -> Choices {
        let mut steps = Vec::new();
        let mut is_seen = vec![false; self.instructions.len()];
        let mut to_visit = vec![from];
        while let Some(index) = to_visit.pop() {
            match self.instructions.get(index) {
                None => return Choices { steps, can_end: true },
                Some(_) if std::mem::replace(&mut is_seen[index], true) => {}
                Some(Instruction::Step(step)) => steps.push(*step),
                Some(Instruction::Fork([first, second])) => to_visit.extend([second, first]),
            }
        }
        Choices { steps, can_end: false }
    }
}
