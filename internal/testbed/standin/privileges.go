package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sidereal/internal/testbed/standin/internal/sqlparse"
	"sidereal/internal/testbed/standin/internal/status"
	"sidereal/internal/testbed/standin/internal/storage"
)

// Grant gives the account a privilege, such as INSERT or CREATE TABLE. An empty Database or Table stands for all.
type Grant struct {
	Privilege, Database, Table string
	// Role, if set, is a role of the account that holds the privilege. It counts unless it is Inactive.
	Role     string
	Inactive bool
}

// Restrict takes the role root from the account, and leaves it these grants.
func (s *Server) Restrict(grants ...Grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grants = append([]Grant{}, grants...)
}

// allGrants are the account's. The caller holds the lock, as for all else in this file.
func (s *Server) allGrants() (grants []Grant) {
	if s.grants != nil {
		return s.grants
	}
	for _, privilege := range []string{"CREATE DATABASE", "CREATE TABLE", "DELETE", "DROP", "INSERT", "SELECT", "ALTER"} {
		grants = append(grants, Grant{Privilege: privilege, Role: "root"})
	}
	return grants
}

func (g Grant) covers(database, table string) bool {
	return !g.Inactive && cmp.Or(g.Database, database) == database && cmp.Or(g.Table, table) == table
}

// object is as SHOW GRANTS prints it.
func (g Grant) object() string {
	switch {
	case g.Privilege == "CREATE DATABASE":
		return "CATALOG default_catalog"
	case g.Privilege == "CREATE TABLE" && g.Database == "":
		return "ALL DATABASES"
	case g.Privilege == "CREATE TABLE":
		return "DATABASE " + g.Database
	case g.Database == "":
		return "ALL TABLES IN ALL DATABASES"
	case g.Table == "":
		return "ALL TABLES IN DATABASE " + g.Database
	}
	return "TABLE " + g.Database + "." + g.Table
}

func (s *Server) roles(inactive bool) (roles []string) {
	for _, g := range s.allGrants() {
		if g.Role != "" && g.Inactive == inactive && !slices.Contains(roles, g.Role) {
			roles = append(roles, g.Role)
		}
	}
	return roles
}

func (s *Server) currentRole() string { return cmp.Or(strings.Join(s.roles(false), ", "), "NONE") }

func (s *Server) denial(privilege, object string) error {
	return status.NotAuthorized.Errorf("Access denied; you need (at least one of) the %s privilege(s) on %s for this operation. "+
		"Please ask the admin to grant permission(s) or try activating existing roles using <set [default] role>. "+
		"Current role(s): %v. Inactivated role(s): %v.", privilege, object, s.roles(false), s.roles(true))
}

func (s *Server) authorize(privilege, database, table string) error {
	if s.grants == nil || slices.ContainsFunc(s.grants, func(g Grant) bool { return g.Privilege == privilege && g.covers(database, table) }) {
		return nil
	}
	return s.denial(privilege, Grant{Privilege: privilege, Database: database, Table: table}.object())
}

// isVisible reports whether information_schema lists a table, or with none, a database: it takes some privilege on it.
func (s *Server) isVisible(database, table string) bool {
	return slices.ContainsFunc(s.allGrants(), func(g Grant) bool {
		onTables := !strings.HasPrefix(g.Privilege, "CREATE ")
		return table == "" && g.Privilege != "CREATE DATABASE" && g.covers(database, g.Table) || table != "" && onTables && g.covers(database, table)
	})
}

// authorize comes before a statement that arrives over MySQL.
func (c *session) authorize(statement sqlparse.Statement) error {
	var privilege string
	var name sqlparse.TableName
	switch statement := statement.(type) {
	case sqlparse.CreateDatabase:
		privilege = "CREATE DATABASE"
	case sqlparse.DropDatabase:
		privilege, name.Database = "DROP", statement.Name
	case sqlparse.CreateTable:
		privilege, name.Database = "CREATE TABLE", statement.Name.Database
	case sqlparse.CreateTableLike:
		if err := c.authorize(sqlparse.Select{From: &statement.Like}); err != nil {
			return err
		}
		privilege, name.Database = "CREATE TABLE", statement.Name.Database
	case sqlparse.RenameTable:
		privilege, name = "ALTER", statement.Name
	case sqlparse.DropTable:
		privilege, name = "DROP", statement.Name
	case sqlparse.TruncateTable:
		privilege, name = "DELETE", statement.Name
	case sqlparse.AlterTable:
		privilege, name = "ALTER", statement.Name
	case sqlparse.RenameColumn:
		privilege, name = "ALTER", statement.Name
	case sqlparse.Insert:
		privilege, name = "INSERT", statement.Name
	case sqlparse.Select:
		if statement.From != nil && !strings.EqualFold(cmp.Or(statement.From.Database, c.database), informationSchema) {
			privilege, name = "SELECT", *statement.From
		}
	}
	if privilege == "" || c.unrestricted {
		return nil
	}
	return c.server.authorize(privilege, cmp.Or(name.Database, c.database), name.Table)
}

// showGrants has a row per privilege, where the server joins those on one object.
func (s *Server) showGrants(role string) (*relation, error) {
	shown, own := newRelation("UserIdentity Catalog Grants"), slices.Concat(s.roles(false), s.roles(true))
	identity, grantee := role, "ROLE '"+role+"'"
	switch {
	case role == "":
		identity = "'" + s.options.User + "'@'%'"
		if grantee = "USER " + identity; len(own) > 0 {
			shown.rows = append(shown.rows, storage.Row{identity, nil, "GRANT '" + strings.Join(own, "', '") + "' TO " + identity})
		}
	case !slices.Contains(own, role) && s.grants != nil:
		return nil, s.denial("GRANT", "SYSTEM")
	}
	for _, g := range s.allGrants() {
		if g.Role == role {
			shown.rows = append(shown.rows, storage.Row{identity, "default_catalog", fmt.Sprintf("GRANT %s ON %s TO %s", g.Privilege, g.object(), grantee)})
		}
	}
	return shown, nil
}
