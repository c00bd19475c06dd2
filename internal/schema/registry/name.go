package registry

import (
	"fmt"
	"strconv"
)

// Name is how a record names its schema: by ID, or else by GUID.
type Name struct {
	ID     int
	GUID   [16]byte
	IsGUID bool
	// Subject may be empty, or unknown to the registry. Each of a registry's contexts counts its
	// own ids, and the subject lets the registry pick the context that has this id under that name.
	Subject string
}

func (n Name) path() string {
	if n.IsGUID {
		return fmt.Sprintf("/schemas/guids/%x-%x-%x-%x-%x", n.GUID[:4], n.GUID[4:6], n.GUID[6:8], n.GUID[8:10], n.GUID[10:])
	}
	return "/schemas/ids/" + strconv.Itoa(n.ID)
}

func (n Name) kind() string {
	if n.IsGUID {
		return "GUID"
	}
	return "id"
}
