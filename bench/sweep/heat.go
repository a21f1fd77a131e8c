package sweep

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// cells holds the values that fall at each place of a heat map, whose cells are evenly spaced.
type cells struct {
	xs, ys []float64
	values map[[2]int][]float64
}

func (c cells) Dims() (int, int)   { return len(c.xs), len(c.ys) }
func (c cells) X(i int) float64    { return float64(i) }
func (c cells) Y(j int) float64    { return float64(j) }
func (c cells) Z(i, j int) float64 { return Mean(c.values[[2]int{i, j}]).Value }

// shades runs from near white to a blue that black text can be read on.
type shades struct{}

func (shades) Colors() (colors []color.Color) {
	for i := range 64 {
		colors = append(colors, color.RGBA{uint8(248 - 3*i), uint8(250 - 3*i/2), uint8(255 - i/2), 0xff})
	}
	return colors
}

func (p Plot) addHeat(chart *plot.Plot, rows []Row) error {
	c := cells{p.X.values(rows), p.Y.values(rows), map[[2]int][]float64{}}
	for _, row := range rows {
		i, _ := slices.BinarySearch(c.xs, row.Float(p.X.Field))
		j, _ := slices.BinarySearch(c.ys, row.Float(p.Y.Field))
		c.values[[2]int{i, j}] = append(c.values[[2]int{i, j}], row.Float(p.Heat))
	}
	heat := plotter.NewHeatMap(c, shades{})
	heat.Min, heat.Max, heat.NaN = min(heat.Min, 0), max(heat.Max, 1), color.Gray{0xd8} // a rate has its whole range
	var figures plotter.XYLabels
	for i := range c.xs {
		for j := range c.ys {
			if z := c.Z(i, j); !math.IsNaN(z) {
				figures.XYs, figures.Labels = append(figures.XYs, plotter.XY{X: c.X(i), Y: c.Y(j)}), append(figures.Labels, number(z))
			}
		}
	}
	written, err := plotter.NewLabels(figures)
	if err != nil {
		return err
	}
	for i := range written.TextStyle {
		written.TextStyle[i] = chart.X.Tick.Label
		written.TextStyle[i].XAlign, written.TextStyle[i].YAlign = draw.XCenter, draw.YCenter
	}
	chart.Add(heat, written)
	chart.X.Tick.Marker, chart.Y.Tick.Marker = p.X.cellTicks(c.xs), p.Y.cellTicks(c.ys)
	return nil
}

func (s Scale) cellTicks(values []float64) (ticks plot.ConstantTicks) {
	for i, x := range values {
		ticks = append(ticks, plot.Tick{Value: float64(i), Label: s.tick(x)})
	}
	return ticks
}
