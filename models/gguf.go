package models

import "fmt"

func (c *Checkpoint) openGGUF() error {
	return fmt.Errorf("%s is not a checkpoint folder", c.name)
}
