package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/divkv/divkv/engine"
)

func pullCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use: "pull MODEL", Short: "Download a model, or its newest revision, and print its path",
		Args: takes(1, 1, "one Hugging Face name"),
		RunE: action(func(ctx context.Context, args []string) error {
			path, err := engine.Pull(ctx, args[0], c.progress)
			if err != nil {
				return err
			}
			c.endProgress()
			_, err = fmt.Fprintln(c.out, path)
			return err
		}),
	}
}
