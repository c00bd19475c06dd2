package fakebq

// Channel is the way in which an append's error travels.
type Channel string

// The two channels.
const (
	// InBand puts the error in the request's response, and the connection lives.
	InBand Channel = "in-band"
	// RPCLevel ends the connection with the error.
	RPCLevel Channel = "rpc"
)

// Outcomes switches to the other answer in cases where BigQuery's is not known.
type Outcomes struct {
	// Channel forces every append error whose channel is unknown one way. By default
	// a finalized stream answers in-band, and the others end the connection.
	Channel Channel `json:"channel,omitempty"`
	// NoStorageErrors leaves StorageError out of status details.
	NoStorageErrors bool `json:"no_storage_errors,omitempty"`
	// AbsentTableNotFound answers NOT_FOUND for an absent table, not PERMISSION_DENIED.
	AbsentTableNotFound bool `json:"absent_table_not_found,omitempty"`
	// RoutingHeaderRequired answers NOT_FOUND to appends outside the US that lack the header which
	// Google's documentation asks for, and its Go client leaves out.
	RoutingHeaderRequired bool `json:"routing_header_required,omitempty"`

	// RepeatedFlushAlreadyExists answers ALREADY_EXISTS to a flush at the last flushed offset, not OK.
	RepeatedFlushAlreadyExists bool `json:"repeated_flush_already_exists,omitempty"`
	// LowerFlushOK answers a flush below that offset with OK and that offset, not ALREADY_EXISTS.
	LowerFlushOK bool `json:"lower_flush_ok,omitempty"`
	// SecondFinalizeFails answers STREAM_FINALIZED, not the row count again.
	SecondFinalizeFails bool `json:"second_finalize_fails,omitempty"`
	// FinalizeCountsFlushed leaves unflushed rows out of the row count.
	FinalizeCountsFlushed bool `json:"finalize_counts_flushed,omitempty"`
	// ExpiredStreamInvalid answers INVALID_ARGUMENT for an expired stream, not NOT_FOUND.
	ExpiredStreamInvalid bool `json:"expired_stream_invalid,omitempty"`

	// LenientWire reads rows as ordinary Protobuf does: the last scalar wins,
	// unknown fields and enum numbers vanish, and packing is free.
	LenientWire bool `json:"lenient_wire,omitempty"`
	// UnlistedRowErrors refuses a request without row_errors when the cause is bad UTF-8, JSON,
	// geography or wire form, an unset REQUIRED column, the partition window or cap, or a change's pseudo-columns or key.
	UnlistedRowErrors bool `json:"unlisted_row_errors,omitempty"`
	// OmittedRequiredFailsDescriptor refuses a descriptor that lacks a REQUIRED column, not each of its rows.
	OmittedRequiredFailsDescriptor bool `json:"omitted_required_fails_descriptor,omitempty"`
	// RejectNonFinite makes NaN and the infinities row errors.
	RejectNonFinite bool `json:"reject_non_finite,omitempty"`
	// RoundDecimals rounds digits beyond a column's scale, which are otherwise row errors.
	RoundDecimals bool `json:"round_decimals,omitempty"`
	// NarrowPartitionWindow allows 1,825 days back and 366 ahead, not 10 years and 1.
	NarrowPartitionWindow bool `json:"narrow_partition_window,omitempty"`
	// ChangesNeedClustering refuses upserts and deletes for a table that is not clustered, as older errors report.
	ChangesNeedClustering bool `json:"changes_need_clustering,omitempty"`

	// LoadQuotaAtInsert refuses jobs.insert for a load beyond a quota of jobs. By default the job is made, and fails.
	LoadQuotaAtInsert bool `json:"load_quota_at_insert,omitempty"`
	// PartitionQuotaOnly frees a partitioned table from the 1,500 loads a day.
	PartitionQuotaOnly bool `json:"partition_quota_only,omitempty"`
	// LoadIgnoresPartitionWindow loads rows of any date. By default a load keeps to the window that appends have.
	LoadIgnoresPartitionWindow bool `json:"load_ignores_partition_window,omitempty"`
	// LoadWipesPolicyTags takes the policy tags from the columns that a job's schema names without them.
	LoadWipesPolicyTags bool `json:"load_wipes_policy_tags,omitempty"`

	// PatchKeepsOmitted keeps the column descriptions, defaults and data policies that a patch leaves out.
	PatchKeepsOmitted bool `json:"patch_keeps_omitted,omitempty"`
	// ExactCasePrefixes reserves column prefixes such as _PARTITION in upper case only.
	ExactCasePrefixes bool `json:"exact_case_prefixes,omitempty"`
	// ReservedTableNames are refused by tables.insert.
	ReservedTableNames []string `json:"reserved_table_names,omitempty"`
}
