//! Flags that are true or false.

use clap::ArgAction;
use clap::builder::BoolishValueParser;

pub trait Switch {
    /// Takes `--flag=false`, `--flag=true`, and `--flag` for true.
    fn switch(self) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self) -> Self {
        let flag = self.action(ArgAction::Set).value_parser(BoolishValueParser::new());
        let flag = flag.value_name("BOOL").hide_possible_values(true);
        flag.num_args(0..=1).default_missing_value("true")
    }
}
