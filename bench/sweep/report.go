package sweep

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"strings"

	"github.com/divkv/divkv/internal/plain"
)

// Report is an experiment's outcome, ready to be written.
type Report struct {
	// Name starts the names of its files.
	Name string
	// Rows are made by Result.Row. A row in which "synthetic", "random_weights" or "emulated" is true
	// is labelled so in the table and the plots.
	Rows []Row
	// Columns are the fields that the table shows; by default all. The other forms hold every field.
	Columns []string
	// Notes are lines to print under the table.
	Notes []string
	Plots []Plot
	// Results, if set, are saved too, with a row for each trial.
	Results []Result
	// Force lets Save replace files that are not a report's.
	Force bool
}

// WriteJSONL writes each row as a line of JSON.
func (r Report) WriteJSONL(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, row := range r.Rows {
		fmt.Fprintf(out, "%s\n", plain.JSON([]byte(row.String())))
	}
	return out.Flush()
}

// WriteCSV writes a heading and the rows. Text that a spreadsheet would run as a formula is put
// after an apostrophe.
func (r Report) WriteCSV(w io.Writer) error {
	names := allNames(r.Rows)
	out, cells := csv.NewWriter(w), make([]string, len(names))
	for i, name := range names {
		cells[i] = inert(name)
	}
	_ = out.Write(cells) // Error reports it
	for _, row := range r.Rows {
		for i, name := range names {
			if cells[i] = row.Text(name); !row.isNumber(name) {
				cells[i] = inert(cells[i])
			}
		}
		_ = out.Write(cells)
	}
	out.Flush()
	return out.Error()
}

func inert(text string) string {
	if strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t\r\n＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}

func allNames(rows []Row) (names []string) {
	seen := map[string]bool{}
	for _, row := range rows {
		for _, f := range row.fields {
			if !seen[f.name] {
				seen[f.name], names = true, append(names, f.name)
			}
		}
	}
	return names
}
