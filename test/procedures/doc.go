// Package procedures follows each procedure of the runbook, with the configs, commands and SQL that the runbook gives.
package procedures
