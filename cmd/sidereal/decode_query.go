package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"sidereal/cdc"
	"sidereal/internal/flinksql"
	"sidereal/internal/plan"
	"sidereal/internal/transform"
)

// addQuery gives a rule the query of the flags, if they have one. The rule's key is then the query's.
func (f *decodeFlags) addQuery(cmd *cobra.Command, rule *plan.Table) (err error) {
	given := cmd.Flags().Changed
	if !given("select") && !given("where") {
		if given("source-key") {
			return errors.New("--source-key is for --select and --where; use --key")
		}
		return nil
	}
	q := &transform.Query{Key: rule.Key, KeyIdentifies: !given("source-key")}
	q.Options.Zone = rule.Values.Zone
	// placed makes a flag's value the next lines of the query's text.
	placed := func(flag, text string) string {
		before := strings.Repeat("\n", len(q.Lines))
		for range strings.Count(text, "\n") + 1 {
			q.Lines = append(q.Lines, transform.Line{Setting: flag})
		}
		return before + text
	}
	var branch transform.Branch
	if !given("select") {
		f.selected = "*"
	}
	if branch.Select, err = flinksql.ParseSelectList(placed("--select", f.selected)); err == nil && given("where") {
		branch.Where, err = flinksql.ParseExpression(placed("--where", f.where))
	}
	if err != nil {
		return q.Explain(err)
	} else if err := plan.CheckKeyNames(q.Key); err != nil {
		return err
	}
	q.Branches, rule.Query, rule.Key = []transform.Branch{branch}, q, trimmed(f.sourceKey)
	return nil
}

// untilFault has emit take only what comes before the first message that a query fails on, and then fails for that.
func untilFault(emit func([]*cdc.Changes) error) func([]*cdc.Changes) error {
	return func(tables []*cdc.Changes) error {
		var first *cdc.MessageError
		for _, changes := range tables {
			if changes.Unfit != nil {
				return changes.Unfit
			} else if len(changes.Faults) > 0 {
				failed := changes.Faults[0]
				if blame := changes.Blame(failed.Row, failed.Column, failed.Err); first == nil || blame.Position.Compare(first.Position) < 0 {
					first = blame
				}
			}
		}
		if first == nil {
			return emit(tables)
		}
		for i, changes := range tables {
			omit := make([]bool, len(changes.Kinds))
			for row := range omit {
				omit[row] = changes.Origins[row].Position.Compare(first.Position) >= 0
			}
			var err error
			if tables[i], err = changes.Without(omit); err != nil {
				return err
			}
		}
		return errors.Join(first, emit(tables))
	}
}
