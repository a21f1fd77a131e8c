package main

import (
	"context"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/divkv/divkv/engine"
	"github.com/divkv/divkv/internal/plain"
	"github.com/divkv/divkv/internal/topology"
)

func devicesCommand(c *console) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "devices", Short: "List back ends and placements, and why one is missing", Args: takes(0, 0, "no argument")}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.RunE = action(func(context.Context, []string) error {
		backends, placements := engine.Devices()
		if asJSON {
			return c.printJSON(struct {
				Backends   []engine.Device   `json:"backends"`
				Placements []engine.Device   `json:"placements"`
				Topology   topology.Topology `json:"topology"`
			}{backends, placements, topology.Describe()})
		}
		table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
		list := func(title string, devices []engine.Device) {
			fmt.Fprintln(table, title)
			for _, d := range devices {
				state, detail := "yes", d.Detail
				if !d.Available {
					state, detail = "no", d.Reason
				}
				fmt.Fprintf(table, "  %s\t%s\t%s\n", plain.Line(d.Name), state, plain.Line(detail))
			}
		}
		list("Back ends (--device)", backends)
		list("Placements (--place)", placements)
		fmt.Fprintf(table, "Machine: %s\n", topology.Describe())
		return table.Flush()
	})
	return cmd
}
