package sqljob

import "strconv"

func printSink(u *use) sink {
	u.draft.Set("sinks.print.identifier", u.options.Take("print-identifier"))
	standardError := u.options.Take("standard-error")
	u.draft.SetText("sinks.print.standard_error", strconv.FormatBool(standardError.Bool(false)), standardError)
	u.options.NoEffect("one job prints all lines, so none has a task's number", "sink.parallelism")
	return sink{name: u.name}
}
