package sweep

import (
	"cmp"
	"errors"
	"image/color"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/divkv/divkv/internal/plain"
	"github.com/divkv/divkv/internal/units"
)

// Plot draws rows as lines, with their intervals, or as a heat map. Its caption gives their labels
// and origin.
type Plot struct {
	// Name ends the name of its file, and may be empty.
	Name, Title string
	// Rows are those of the report by default.
	Rows []Row
	X, Y Scale
	// Series are the fields whose values set the lines apart.
	Series []string
	// Heat, if set, makes a heat map of this field. Rows with the same X and Y are averaged.
	Heat string
}

// Scale is an axis of a plot.
type Scale struct {
	Field string
	Label string // the field's name by default
	Log   bool
	// Tokens puts the ticks at the rows' values, written as 8K.
	Tokens bool
}

// palette stays distinct under the common kinds of colour blindness (Okabe and Ito).
var palette = []color.RGBA{
	{0xd5, 0x5e, 0, 0xff}, {0, 0x72, 0xb2, 0xff}, {0, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
	{0xe6, 0x9f, 0, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0, 0, 0, 0xff},
}

func (s Scale) shows(x float64) bool { return !math.IsNaN(x) && (!s.Log || x > 0) }

func (s Scale) tick(x float64) string {
	if s.Tokens && x == math.Trunc(x) {
		return units.Tokens(x).String()
	}
	text := number(x)
	if strings.Contains(text, ".") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

func (s Scale) values(rows []Row) []float64 {
	return slices.Compact(sorted(Result{Trials: rows}.Values(s.Field)))
}

func (p Plot) drawable() []Row {
	return slices.DeleteFunc(slices.Clone(p.Rows), func(r Row) bool {
		return !p.X.shows(r.Float(p.X.Field)) || !p.Y.shows(r.Float(p.Y.Field)) || p.Heat != "" && math.IsNaN(r.Float(p.Heat))
	})
}

// writePNG draws the plot. Rows that lack one of its fields are left out.
func (p Plot) writePNG(w io.Writer) error {
	rows := p.drawable()
	if len(rows) == 0 {
		return errors.New("no row has the fields of the plot")
	}
	chart := plot.New()
	chart.Title.Text, chart.Title.Padding = plain.Line(p.Title), 8
	chart.X.Label.Text, chart.Y.Label.Text = cmp.Or(p.X.Label, p.X.Field), cmp.Or(p.Y.Label, p.Y.Field)
	caption := chart.X.Tick.Label
	for style, size := range map[*draw.TextStyle]vg.Length{
		&chart.Title.TextStyle: 13, &chart.X.Label.TextStyle: 11, &chart.Y.Label.TextStyle: 11,
		&chart.X.Tick.Label: 10, &chart.Y.Tick.Label: 10, &chart.Legend.TextStyle: 10, &caption: 7.5,
	} {
		style.Font.Variant, style.Font.Size = "Sans", size
	}
	add := p.addLines
	if p.Heat != "" {
		add = p.addHeat
	}
	if err := add(chart, rows); err != nil {
		return err
	}
	const margin, captionHeight = 10, 28
	image := vgimg.NewWith(vgimg.UseWH(7.5*vg.Inch, 4.5*vg.Inch), vgimg.UseDPI(144))
	canvas := draw.New(image)
	chart.Draw(draw.Crop(canvas, margin, -2*margin, captionHeight, -margin))
	caption.Color, caption.XAlign, caption.YAlign = color.Gray{0x55}, draw.XLeft, draw.YBottom
	canvas.FillText(caption, vg.Point{X: margin, Y: margin / 2}, describe(rows))
	_, err := vgimg.PngCanvas{Canvas: image}.WriteTo(w)
	return err
}

func describe(rows []Row) string {
	all := merged(rows)
	if model := all.Text("model"); filepath.IsAbs(model) {
		all = all.With("model", filepath.Base(model)) // plots are published, and the hash says the rest
	}
	line := func(parts []string, names ...string) string {
		for _, name := range names {
			if all.Text(name) != "" && alike(rows, name) {
				parts = append(parts, name+" "+cell(all, name))
			}
		}
		return plain.Line(strings.Join(parts, " · "))
	}
	return line(labels(rows...), "model", hashField, "commit", "seed") + "\n" + line(nil, "backend", hardwareField)
}

func (p Plot) addLines(chart *plot.Plot, rows []Row) error {
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xe4}, color.Gray{0xe4}
	chart.Add(grid)
	chart.Legend.Top, chart.Legend.Left, chart.Legend.XOffs, chart.Legend.Padding = true, true, 8, 2
	apart := slices.DeleteFunc(slices.Clone(p.Series), func(name string) bool { return alike(rows, name) })
	var names []string
	series := map[string][]Row{}
	for _, row := range rows {
		var parts []string
		for _, name := range apart {
			if row.isNumber(name) {
				parts = append(parts, name+" "+row.Text(name))
			} else if row.Text(name) != "" {
				parts = append(parts, row.Text(name))
			}
		}
		name := plain.Line(strings.Join(parts, ", "))
		if series[name] == nil {
			names = append(names, name)
		}
		series[name] = append(series[name], row)
	}
	for i, name := range names {
		if err := p.addLine(chart, name, series[name], i); err != nil {
			return err
		}
	}
	if !p.Y.Log {
		chart.Y.Min = min(chart.Y.Min, 0)
	}
	p.X.fit(&chart.X, rows, 0.03)
	p.Y.fit(&chart.Y, rows, min(0.6, 0.04+0.06*float64(len(names)))) // room for the legend
	return nil
}

func (p Plot) addLine(chart *plot.Plot, name string, rows []Row, style int) error {
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Float(p.X.Field), b.Float(p.X.Field)) })
	var data struct {
		plotter.XYs
		plotter.YErrors
	}
	for _, row := range rows {
		y, low, high := row.Float(p.Y.Field), row.Float(p.Y.Field+lowSuffix), row.Float(p.Y.Field+highSuffix)
		if !p.Y.shows(low) || !p.Y.shows(high) {
			low, high = y, y
		}
		data.XYs = append(data.XYs, plotter.XY{X: row.Float(p.X.Field), Y: y})
		data.YErrors = append(data.YErrors, struct{ Low, High float64 }{y - low, high - y})
	}
	line, points, err := plotter.NewLinePoints(data)
	if err != nil {
		return err
	}
	bars, err := plotter.NewYErrorBars(data)
	if err != nil {
		return err
	}
	ink := palette[style%len(palette)]
	line.Color, line.Width, line.Dashes = ink, 1.8, plotutil.Dashes(style/len(palette))
	points.Color, points.Radius, bars.Color = ink, 3, ink
	points.Shape = []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}}[style%3]
	chart.Add(line, bars, points)
	if name != "" {
		chart.Legend.Add(name, line, points)
	}
	return nil
}

// fit sets an axis's scale and ticks, and extends its top by a share of its length.
func (s Scale) fit(axis *plot.Axis, rows []Row, headroom float64) {
	if s.Log {
		if axis.Max < 2*axis.Min {
			axis.Min, axis.Max = axis.Min/1.5, axis.Max*1.5
		}
		axis.Scale, axis.Max = plot.LogScale{}, axis.Max*math.Pow(axis.Max/axis.Min, headroom)
	} else {
		axis.Max += (axis.Max - axis.Min) * headroom
	}
	var at []float64
	switch {
	case s.Tokens:
		at = s.values(rows)
	case s.Log:
		for decade := math.Pow(10, math.Floor(math.Log10(axis.Min))); decade <= axis.Max; decade *= 10 {
			at = append(at, decade, 2*decade, 5*decade)
		}
	case axis.Max > axis.Min:
		step := math.Pow(10, math.Floor(math.Log10((axis.Max-axis.Min)/4)))
		for _, factor := range []float64{2, 2.5, 2} {
			if (axis.Max-axis.Min)/step > 9 {
				step *= factor
			}
		}
		for i := range 10 {
			at = append(at, (math.Ceil(axis.Min/step)+float64(i))*step)
		}
	default:
		return
	}
	var ticks plot.ConstantTicks
	last := math.Inf(-1)
	for _, x := range at {
		// Labels that would overlap are left out.
		if share := axis.Norm(x); axis.Min == axis.Max || share >= 0 && share <= 1 && share-last > 0.05 {
			ticks, last = append(ticks, plot.Tick{Value: x, Label: s.tick(x)}), share
		}
	}
	axis.Tick.Marker = ticks
}
