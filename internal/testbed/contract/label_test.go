package contract_test

import (
	"strings"
	"testing"
)

func TestLabel_FormatIsWordCharactersAndDashesUpTo128(t *testing.T) {
	db := newTable(t, "v STRING")
	longest := (db.NewTxn().Label + strings.Repeat("_", 128))[:128]
	db.Load("1\ta", "label: "+longest).Want("Status=Success")
	for _, label := range []string{longest + "x", "a.b", "a:b", "a b"} {
		db.Load("1\ta", "label: "+label).Want("Status=Fail", "Message~Label format error")
	}
}

func TestLabel_IsUniquePerDatabase(t *testing.T) {
	db, other := newTable(t, "v STRING"), cluster.NewDatabase(t)
	other.CreateTable("v STRING")
	label := db.NewTxn().Label
	db.Load("1\ta", "label: "+label).Want("Status=Success")
	other.Txn(label).WantState("UNKNOWN")
	other.Load("1\ta", "label: "+label).Want("Status=Success")
}

func TestLabel_IsSharedByTheTablesOfADatabase(t *testing.T) {
	db := newTable(t, "v STRING")
	db.Exec("CREATE TABLE u (id INT NOT NULL, v STRING) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)" + properties)
	txn := db.Prepared("1\ta")
	txn.Begin("table: u").Want("Status=LABEL_ALREADY_EXISTS")
}
