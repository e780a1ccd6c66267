string name
string[] reference_interfaces
