package sweep

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/divkv/divkv/internal/plain"
)

var (
	labelFields  = []string{"synthetic", randomField, emulatedField}
	originFields = []string{hashField, "backend", hardwareField, "commit", "seed"}
)

// labels says what about the rows is not real.
func labels(rows ...Row) (list []string) {
	for _, name := range labelFields {
		if slices.ContainsFunc(rows, func(r Row) bool { return r.Float(name) == 1 }) {
			list = append(list, strings.ReplaceAll(name, "_", " "))
		}
	}
	return list
}

// WriteTable writes the rows for people. A text that all rows share stands once, under the table,
// and so does the origin. A column that no row has is left out.
func (r Report) WriteTable(w io.Writer) error {
	names := r.Columns
	if names == nil {
		names = slices.DeleteFunc(allNames(r.Rows), func(name string) bool {
			return strings.HasSuffix(name, lowSuffix) || strings.HasSuffix(name, highSuffix) ||
				slices.Contains(labelFields, name) || slices.Contains(originFields, name)
		})
	}
	var columns, shared, origin []string
	for _, name := range slices.Concat(names, slices.DeleteFunc(slices.Clone(originFields),
		func(name string) bool { return slices.Contains(names, name) })) {
		switch {
		case !slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Text(name) != "" }):
		case slices.Contains(originFields, name) && alike(r.Rows, name):
			origin = append(origin, name+": "+cell(r.Rows[0], name))
		case len(r.Rows) > 1 && r.Rows[0].raw(name)[0] == '"' && alike(r.Rows, name):
			shared = append(shared, name+": "+cell(r.Rows[0], name))
		default:
			columns = append(columns, name)
		}
	}
	out := bufio.NewWriter(w)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(cells []string) {
		for i := range cells {
			cells[i] = plain.Line(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	labelled := len(labels(r.Rows...)) > 0
	heading := slices.Clone(columns)
	if labelled {
		heading = append(heading, "labels")
	}
	line(heading)
	for _, row := range r.Rows {
		var cells []string
		for _, name := range columns {
			cells = append(cells, cell(row, name))
		}
		if labelled {
			cells = append(cells, strings.Join(labels(row), ", "))
		}
		line(cells)
	}
	_ = table.Flush() // out keeps the error
	fmt.Fprintln(out)
	for _, note := range r.Notes {
		fmt.Fprintln(out, plain.Line(note))
	}
	for _, list := range [][]string{shared, origin} {
		if len(list) > 0 {
			fmt.Fprintln(out, plain.Line(strings.Join(list, "  ")))
		}
	}
	return out.Flush()
}

func alike(rows []Row, name string) bool {
	return !slices.ContainsFunc(rows, func(row Row) bool { return row.raw(name) != rows[0].raw(name) })
}

func cell(row Row, name string) string {
	text := row.Text(name)
	switch {
	case text == "":
		return "-"
	case name == hashField:
		return text[:min(len(text), 16)]
	case !row.isNumber(name) || name == "seed":
		return text
	}
	text = number(row.Float(name))
	if low, high := row.Float(name+lowSuffix), row.Float(name+highSuffix); low < high {
		text += " [" + number(low) + ", " + number(high) + "]"
	}
	return text
}

// number keeps three significant digits, and all of a whole part.
func number(x float64) string {
	if x == math.Trunc(x) {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'f', min(6, max(0, 2-int(math.Floor(math.Log10(math.Abs(x)))))), 64)
}
