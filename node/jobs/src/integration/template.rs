//! An integral as it was typed, which becomes a problem once its parameters have values.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use taskgrove_integral::{
    Axis, Complex, Formula, MAX_VARIABLES, Problem, constant, defined_variables, is_free_name,
};
use taskgrove_machine::text;
use taskgrove_protocol::limits::TABLE_BYTES;

use super::method::MethodOptions;
use crate::table::{Header, Table, check_filled, has_groups, is_number};

/// An integral as the user wrote it.
pub struct IntegralText<'a> {
    pub formula: &'a str,
    pub over: &'a [Axis],
    pub breaks: &'a [String],
    /// Each named constant and its formula, which may name those before it.
    pub constants: &'a [(String, String)],
    pub method: &'a MethodOptions,
}

/// An integral's formulas, each of some variables and then of all the parameters: the table's
/// columns, and after them the named constants.
struct ParsedIntegral {
    /// The values of the named constants.
    constants: Vec<f64>,
    formula: Formula,
    bounds: Vec<[Formula; 2]>,
    breaks: Vec<Formula>,
}

/// The integrals of a table.
#[derive(Clone)]
pub struct IntegralTable {
    pub table: Table,
    pub has_decimal_commas: bool,
    /// The integrand, with the parameters by name.
    pub formula: String,
}

impl IntegralText<'_> {
    pub fn problem(&self) -> Result<Problem> {
        self.check()?;
        self.fill(&self.read(&[])?, &[], 1)
    }

    /// One problem for each row of a CSV file. Unless it is to take `every_row`, it refuses one that
    /// looks like units or a total.
    pub fn problems(&self, path: &Path, every_row: bool) -> Result<(Problem, IntegralTable)> {
        self.check()?;
        let accept = |header: &[String]| self.columns(header);
        let (table, columns) = Table::read_file(path, every_row, Header::ByNames, accept)?;
        let (problem, table) =
            self.fill_rows(table, columns).with_context(|| path.display().to_string())?;
        let (bytes, most) = (serde_json::to_vec(&problem)?.len(), TABLE_BYTES >> 20);
        ensure!(
            bytes <= TABLE_BYTES,
            "the rows' formulas are over {most} MiB; cut the table in parts"
        );
        Ok((problem, table))
    }

    fn fill_rows(&self, table: Table, columns: Vec<usize>) -> Result<(Problem, IntegralTable)> {
        let names: Vec<_> = columns.iter().map(|&column| table.header[column].as_str()).collect();
        let (template, has_decimal_commas) =
            (self.read(&names)?, table.has_decimal_commas(&columns));
        let problems = table.rows.iter().map(|row| {
            let values = columns.iter().zip(&names).map(|(&column, name)| {
                let number = number(&row.cells[column], has_decimal_commas);
                number.with_context(|| format!("line {}, column {name}", row.line))
            });
            let values = values.collect::<Result<Vec<_>>>()?;
            self.fill(&template, &values, table.rows.len())
                .with_context(|| format!("line {}", row.line))
        });
        let (problems, formula) = (problems.collect::<Result<_>>()?, template.formula.to_string());
        Ok((Problem::Each(problems), IntegralTable { table, has_decimal_commas, formula }))
    }

    fn check(&self) -> Result<()> {
        let variables = self.variables();
        ensure!(
            variables.len() <= MAX_VARIABLES,
            "an integral has at most {MAX_VARIABLES} variables"
        );
        let names = [variables.clone(), self.constant_names()].concat();
        for (place, name) in names.iter().enumerate() {
            let (flag, noun) = if place < variables.len() {
                ("--over", "variable")
            } else {
                ("--let", "constant")
            };
            ensure!(
                is_free_name(name),
                "{flag}: {name:?} cannot name a {noun}; use a letter or word that means nothing else"
            );
            ensure!(!names[..place].contains(name), "{flag}: {name} is named twice");
        }
        self.method.check(variables.len(), !self.breaks.is_empty())
    }

    fn variables(&self) -> Vec<&str> {
        self.over.iter().map(|axis| axis.name.as_str()).collect()
    }

    fn constant_names(&self) -> Vec<&str> {
        self.constants.iter().map(|(name, _)| name.as_str()).collect()
    }

    fn constant_values(&self) -> Result<Vec<f64>> {
        let (names, mut values) = (self.constant_names(), Vec::new());
        for (name, text) in self.constants {
            let value = Formula::of(&names[..values.len()], text)
                .and_then(|formula| constant(&formula.bind(&[], &values)?.to_string()));
            values.push(value.with_context(|| format!("--let {name}"))?);
        }
        Ok(values)
    }

    /// The name that a pasted definition gives the only variable, if it is another than the flags give.
    fn own_variable(&self) -> Option<String> {
        let ([axis], mut defined) = (self.over, defined_variables(self.formula)) else {
            return None;
        };
        defined.retain(|name| !self.constant_names().contains(&name.as_str()));
        let is_named = defined.iter().any(|name| name.eq_ignore_ascii_case(&axis.name));
        defined.into_iter().next().filter(|_| !is_named)
    }

    /// The columns that the formulas name.
    fn columns(&self, header: &[String]) -> Result<Vec<usize>> {
        let (variables, own) = (self.variables(), self.own_variable());
        if let Some(name) =
            header.iter().find(|name| self.constant_names().contains(&name.as_str()))
        {
            bail!("--let gives {name}, which is a column too; leave out one of them");
        }
        let is_variable = |name: &str| variables.contains(&name) || own.as_deref() == Some(name);
        let is_parameter = |name: &str| is_free_name(name) && !is_variable(name);
        let columns: Vec<_> = (0..header.len()).filter(|&at| is_parameter(&header[at])).collect();
        let names: Vec<_> = columns.iter().map(|&column| header[column].as_str()).collect();
        let listed = || format!("its columns are {}", text::excerpt(&header.join(", "), 200));
        let ParsedIntegral { formula, bounds, breaks, .. } =
            self.read(&names).with_context(listed)?;
        let is_used = |parameter: usize| {
            let in_bounds =
                |(place, pair): (_, &[Formula; 2])| pair.iter().any(|b| b.uses(place + parameter));
            formula.uses(variables.len() + parameter)
                || (0..).zip(&bounds).any(in_bounds)
                || breaks.iter().any(|point| point.uses(parameter))
        };
        let used: Vec<_> = (0..names.len()).filter(|&parameter| is_used(parameter)).collect();
        ensure!(!used.is_empty(), "neither the formula nor a bound names a column; {}", listed());
        for name in used.iter().map(|&parameter| names[parameter]) {
            ensure!(
                names.iter().filter(|&&other| other == name).count() == 1,
                "two columns are called {name}"
            );
        }
        Ok(used.into_iter().map(|parameter| columns[parameter]).collect())
    }

    fn read(&self, columns: &[&str]) -> Result<ParsedIntegral> {
        let (own, constants) = (self.own_variable(), self.constant_values()?);
        let variables = own.as_deref().map_or_else(|| self.variables(), |name| vec![name]);
        let parameters = &[columns, &self.constant_names()].concat()[..];
        let of =
            |count: usize, text| Formula::of(&[&variables[..count], parameters].concat(), text);
        let formula = of(variables.len(), self.formula)?;
        let bounds = self.over.iter().enumerate().map(|(place, Axis { name, from, to })| {
            let bound = |flag: &str, text| match variables.len() {
                1 => of(place, text).context(format!("--{flag}")),
                _ => of(place, text).context(format!(
                    "--over {name}, whose bounds may name only earlier variables"
                )),
            };
            Ok([bound("from", from)?, bound("to", to)?])
        });
        let breaks = self.breaks.iter().map(|text| of(0, text).context("--breaks"));
        let bounds = bounds.collect::<Result<_>>()?;
        Ok(ParsedIntegral { constants, formula, bounds, breaks: breaks.collect::<Result<_>>()? })
    }

    fn fill(&self, template: &ParsedIntegral, values: &[f64], rows: usize) -> Result<Problem> {
        let variables =
            if self.method.needs_x(self.over.len()) { vec!["x"] } else { self.variables() };
        let values = &[values, &template.constants].concat();
        let bind = |formula: &Formula, count| {
            anyhow::Ok(formula.bind(&variables[..count], values)?.to_string())
        };
        let over = template.bounds.iter().enumerate().map(|(place, [from, to])| {
            let name = variables[place].to_owned();
            Ok(Axis { name, from: bind(from, place)?, to: bind(to, place)? })
        });
        let breaks = template.breaks.iter().map(|point| Ok(constant(&bind(point, 0)?)?));
        let (over, mut breaks): (_, Vec<f64>) =
            (over.collect::<Result<_>>()?, breaks.collect::<Result<_>>()?);
        breaks.retain(|point| point.is_finite());
        let problem =
            |formula| self.method.problem(formula, Vec::clone(&over), breaks.clone(), rows);
        let formula = template.formula.bind(&variables, values)?;
        let Some([real, imaginary]) = formula.parts() else { return problem(formula.to_string()) };
        let parts = [problem(real)?, problem(imaginary)?];
        Ok(Problem::Complex(Complex { formula: formula.to_string(), parts }.into()))
    }
}

/// The value of a cell: a number, or a constant formula such as `pi/2`.
fn number(cell: &str, has_decimal_commas: bool) -> Result<f64> {
    let is_date = |mark| cell.split(mark).filter(|part| part.parse::<u32>().is_ok()).count() > 2;
    check_filled(cell)?;
    if ['-', '/', '.'].into_iter().any(is_date) || has_groups(cell) {
        bail!("{cell:?} looks like a date, or has its thousands marked; write a plain number");
    } else if cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).is_some_and(is_number)
    {
        bail!(
            "{cell:?} is negative in accounts and positive in formulas; write it without brackets"
        );
    } else if has_decimal_commas && cell.contains('.') {
        bail!("{cell:?} has a point, where other cells have decimal commas; use one kind");
    }
    match (constant(cell), has_decimal_commas.then(|| constant(&cell.replace(',', ".")))) {
        (Ok(written), Some(Ok(decimal))) if written != decimal => bail!(
            "the comma in {cell:?} may be a decimal or part arguments; put a space after it for \
             arguments, or use decimal points in the table"
        ),
        (_, Some(Ok(decimal))) => Ok(decimal),
        (written, _) => Ok(written?),
    }
}
