#include "base/json.h"

#include "base/alloc.h"
#include "base/text.h"

json_t *json_at(const json_t *root, const char *path)
{
	char key[128];
	size_t length = strcspn(path, ".");

	TEXT_FORMAT(key, "%.*s", (int)length, path);
	json_t *child = json_object_get(root, key);
	return path[length] ? json_at(child, path + length + 1) : child;
}

const char *json_text_at(const json_t *root, const char *path)
{
	const char *text = json_string_value(json_at(root, path));

	return text ? text : "";
}

json_t *json_find(const json_t *array, const char *path, const char *value)
{
	size_t index;
	json_t *item;

	json_array_foreach(array, index, item)
		if (streq(json_text_at(item, path), value))
			return item;
	return NULL;
}

json_t *json_text(const char *text)
{
	CLEANUP(freep) char *copy = xstrdup(text);

	return must(json_string(text_sanitize(copy)));
}

void json_set_text(json_t *object, const char *key, const char *text)
{
	if (text[0])
		json_object_set_new(object, key, json_text(text));
}

void json_set_flag(json_t *object, const char *key, bool flag)
{
	if (flag)
		json_object_set_new(object, key, json_true());
}
