package table

import (
	"context"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	rest "google.golang.org/api/bigquery/v2"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/record/layout"
	"github.com/weir/weir/internal/record/model"
)

const maxClusterColumns = 4

// claimVersion is the format's version. It begins the label's value, before the topic's id
// and the era, and it also versions the changes' sequence numbers.
const claimVersion = "v1_"

var (
	notInLabel = regexp.MustCompile(`[^a-z0-9_-]`)
	claimValue = regexp.MustCompile(`^` + claimVersion + `[0-9a-f]{32}_([0-9]{1,18})$`)
)

// bind binds a record type to the table. It also checks that an existing table has the
// binding's primary key, because BigQuery matches changes by the table's key.
func (t *Table) bind(record *model.Type, policy layout.Policy) (*layout.Binding, error) {
	binding, err := layout.Bind(record, t.state.columns, policy)
	if err != nil || len(binding.Key) == 0 || !t.state.exists {
		return binding, err
	}
	has := t.state.key
	wanted := strings.Join(binding.Key, ", ")
	isMissing := func(name string) bool {
		return !slices.ContainsFunc(has, func(column string) bool { return strings.EqualFold(column, name) })
	}
	switch {
	case len(has) == 0:
		return nil, fault.Hold(fault.SchemaConflict, fmt.Errorf("table %s has no primary key, which upserts need", t.name),
			fmt.Sprintf("name a new table or, if this one has no key twice, run ALTER TABLE `%s` ADD PRIMARY KEY (%s) NOT ENFORCED", t.name, wanted))
	case len(has) != len(binding.Key) || slices.ContainsFunc(binding.Key, isMissing):
		return nil, fault.Hold(fault.SchemaConflict, fmt.Errorf("the primary key of table %s is (%s), and the output's is (%s)", t.name, strings.Join(has, ", "), wanted),
			"change primary_key, or name another table")
	}
	return binding, nil
}

// withKey gives a new table its primary key, and clusters it by that, which is what keeps merges cheap.
func withKey(resource *rest.Table, binding *layout.Binding) {
	if len(binding.Key) == 0 {
		return
	}
	resource.TableConstraints = &rest.TableConstraints{PrimaryKey: &rest.TableConstraintsPrimaryKey{Columns: binding.Key}}
	clustered := slices.DeleteFunc(slices.Clone(binding.Key), func(name string) bool {
		return !slices.Contains(clusterTypes, layout.Find(binding.Columns, name).Type)
	})
	if resource.Clustering == nil && len(clustered) > 0 {
		resource.Clustering = &rest.Clustering{Fields: clustered[:min(len(clustered), maxClusterColumns)]}
	}
}

// Exists reports whether the table exists, from a reading that is no older than since.
func (t *Table) Exists(ctx context.Context, since time.Time) (bool, error) {
	found, err := t.readSince(ctx, since)
	return found.exists, err
}

// Claim records in a table label the id of the topic whose offsets number the table's changes. If the label has another
// topic of the same name, Claim returns a hold, because that topic's offsets would outrank the new ones. It returns the
// era, which outranks offsets and which only a person raises. With a zero id it only reads the era.
func (t *Table) Claim(ctx context.Context, topic string, id [16]byte) (era uint64, err error) {
	if err := t.lock(ctx); err != nil {
		return 0, err
	}
	defer t.unlock()
	name := notInLabel.ReplaceAllString(strings.ToLower(topic), "_")
	label := fmt.Sprintf("weir_%.48s_%08x", name, crc32.ChecksumIEEE([]byte(topic)))
	own := fmt.Sprintf("%s%x", claimVersion, id)
	isKnown := func() bool {
		value := t.state.labels[label]
		return id == [16]byte{} && value == "" || claimValue.MatchString(value) && (id == [16]byte{} || strings.HasPrefix(value, own))
	}
	if !isKnown() && (t.state.labels[label] == "" || time.Since(t.state.readAt) > fresh) {
		resource, err := t.read(ctx)
		if err == nil && t.state.labels[label] == "" && id != [16]byte{} {
			err = t.setLabel(ctx, resource, label, own+"_0")
		}
		if err != nil {
			return 0, err
		}
	}
	if found := claimValue.FindStringSubmatch(t.state.labels[label]); found != nil {
		era, _ = strconv.ParseUint(found[1], 10, 63) // 18 digits fit
	} else if value := t.state.labels[label]; value != "" {
		return 0, fault.Hold(fault.NewerFormat,
			fmt.Errorf("the label %s of table %s is %q, which a later version of weir or a person wrote, so new changes could lose to its rows", label, t.name, value),
			"run that version, put the label back as it was, or name a new table")
	}
	if isKnown() {
		return era, nil
	}
	return 0, fault.Hold(fault.Recreated,
		fmt.Errorf("topic %s was made again since table %s took changes from it, so its new offsets would lose to the old rows", topic, t.name),
		fmt.Sprintf("drop the table, to have it filled anew; or, if the new records go on from its rows, run bq update --set_label %s:%s_%d %s:%s.%s",
			label, own, era+1, t.name.Project, t.name.Dataset, t.name.Table))
}

func (t *Table) setLabel(ctx context.Context, read *rest.Table, label, value string) error {
	if read == nil {
		return fault.Wait(fault.Propagating, errRace)
	}
	began := time.Now()
	patched, err := t.patchWith(ctx, read, &rest.Table{Labels: map[string]string{label: value}}, "label table ")
	if err == nil {
		t.adopt(patched, began)
	}
	return err
}
